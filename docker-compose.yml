# A demonstration, with a primary under light load:
#
#   primary → binlogd → relay → replica
#                     ↘ staging, with masked email addresses
#
# `docker compose up` starts it, and the status page is then at http://127.0.0.1:9307. The passwords
# are public, so ports are published on loopback only. docs/install.md has an accident to undo.
name: binlogd-demo

x-mysql: &mysql
  image: mysql:8.4
  environment:
    MYSQL_ROOT_PASSWORD: demo-root
    # Each server would log the loading of its time zone tables, as transactions of its own.
    MYSQL_INITDB_SKIP_TZINFO: "1"
  healthcheck:
    # Over TCP, since the server that the image starts for its first set-up has only a socket.
    test: [CMD, mysqladmin, ping, --host=127.0.0.1, --port=3306, --user=root, --password=demo-root]
    interval: 2s
    start_period: 5m

x-binlogd: &binlogd
  build: .
  healthcheck:
    test: [CMD, /usr/local/bin/binlogd, status]
    interval: 5s
    start_period: 1m
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  primary:
    <<: *mysql
    command: [--server-id=1]
    volumes:
      - ./packaging/compose/mysql.cnf:/etc/mysql/conf.d/demo.cnf:ro
      - ./packaging/compose/primary.sql:/docker-entrypoint-initdb.d/primary.sql:ro
      - primary:/var/lib/mysql

  binlogd:
    <<: *binlogd
    depends_on:
      primary: {condition: service_healthy}
    environment:
      BINLOGD_SOURCE_PASSWORD: demo-source
      BINLOGD_PASSWORD: demo-relay
    volumes:
      - ./packaging/compose/binlogd.yaml:/etc/binlogd/binlogd.yaml:ro
      - ./examples/mask.key:/etc/binlogd/mask.key:ro
      - binlogd:/var/lib/binlogd
    ports:
      - 127.0.0.1:3307:3307
      - 127.0.0.1:9307:9307

  relay:
    <<: *binlogd
    depends_on:
      binlogd: {condition: service_healthy}
    environment:
      BINLOGD_SOURCE_PASSWORD: demo-relay
      BINLOGD_PASSWORD: demo-replica
    volumes:
      - ./packaging/compose/relay.yaml:/etc/binlogd/binlogd.yaml:ro
      - relay:/var/lib/binlogd

  replica:
    <<: *mysql
    command: [--server-id=11, --read-only]
    depends_on:
      relay: {condition: service_healthy}
    volumes:
      - ./packaging/compose/mysql.cnf:/etc/mysql/conf.d/demo.cnf:ro
      - ./packaging/compose/replica.sql:/docker-entrypoint-initdb.d/replica.sql:ro
      - replica:/var/lib/mysql

  staging:
    <<: *mysql
    command: [--server-id=12, --read-only]
    depends_on:
      binlogd: {condition: service_healthy}
    volumes:
      - ./packaging/compose/mysql.cnf:/etc/mysql/conf.d/demo.cnf:ro
      - ./packaging/compose/staging.sql:/docker-entrypoint-initdb.d/staging.sql:ro
      - staging:/var/lib/mysql

volumes:
  primary:
  binlogd:
  relay:
  replica:
  staging:
