# A sample configuration. Try it with:
#
#   binlogd serve --config examples/binlogd.yaml examples/mysql-8.4
#
# Every flag of `binlogd serve` is a key here. Paths are relative to this file.
# SIGHUP reloads the accounts, the rates, the certificates and the source.

listen: 127.0.0.1:3307
http: 127.0.0.1:9307
server-id: 3307
require-tls: true
max-connections: 500
write-timeout: 10m
log-format: text

# Without these two, binlogd makes a self-signed certificate.
# tls-cert: binlogd.crt
# tls-key: binlogd.key

# With a source, binlogd fetches into the directory, which must start empty.
# With several, it follows whichever is the primary.
# source:
#   - mysql://binlogd@db1.example.com:3306?tls=verify-identity
#   - mysql://binlogd@db2.example.com:3306?tls=verify-identity
# failover-after: 5s
# source-password-file: source.password
# source-compress: zstd

# `binlogd keygen -o archive.key` makes the key for an encrypted archive.
# encryption-key-file: archive.key

# Nothing is deleted without these. Age spares what a replica needs; size does not.
# keep-within: 14d
# max-size: 500GB

# Old files can be compressed, and kept in a bucket; the AWS_ variables give access.
# compress-after: 1h
# bucket: s3://backups/db1
# keep-local: 20GB

# For all streams together; an account may have a max-rate of its own.
# max-rate: 100MB

# These passwords are public: replace them before you listen beyond loopback.
accounts:
  - name: repl
    password-file: repl.password
    networks: [127.0.0.1, 10.0.0.0/8]

  # A hash copied from a server's mysql.user table; this one is of "sample-cdc".
  - name: cdc
    hashes: "*59173C1FECA73B47A2317B56B0A0A1BA0B2EAA71"
    networks: 127.0.0.1

  # An account may have a replay policy: stop-before, stop-after, skip, delay and speed.
  # - name: test
  #   password-file: repl.password
  #   stop-before: 2026-12-25T17:20:16Z
