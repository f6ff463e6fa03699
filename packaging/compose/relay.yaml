# For the relay of docker-compose.yml, which stands for a binlogd in another datacenter.
source: mysql://repl@binlogd:3307?tls=required
source-compress: zstd
listen: :3307
http: :9307
require-tls: true
max-size: 1GB
