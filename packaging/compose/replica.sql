-- Run once, when the replica's volume is new. Replication begins when the image restarts the server.
CHANGE REPLICATION SOURCE TO
  SOURCE_HOST='relay', SOURCE_PORT=3307,
  SOURCE_USER='repl', SOURCE_PASSWORD='demo-replica', SOURCE_SSL=1,
  SOURCE_AUTO_POSITION=1,
  SOURCE_CONNECT_RETRY=1, SOURCE_RETRY_COUNT=86400;
