# For the binlogd of docker-compose.yml, which gives the other passwords as variables.
source: mysql://binlogd@primary:3306?tls=required
listen: :3307
http: :9307
require-tls: true
max-size: 1GB

accounts:
  - name: staging
    password: demo-staging
    mask: shop.orders.email=email
    mask-key-file: mask.key
