-- As replica.sql, but with the account whose stream binlogd masks.
CHANGE REPLICATION SOURCE TO
  SOURCE_HOST='binlogd', SOURCE_PORT=3307,
  SOURCE_USER='staging', SOURCE_PASSWORD='demo-staging', SOURCE_SSL=1,
  SOURCE_AUTO_POSITION=1,
  SOURCE_CONNECT_RETRY=1, SOURCE_RETRY_COUNT=86400;
