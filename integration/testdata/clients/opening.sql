# What clients ask a primary before they read its log, a statement to a line and a client to a paragraph.
# binlogd must answer whatever a real server does, under the same column titles.
# After "=" the rows must be the same too.

# The shells
select @@version_comment limit 1
select DATABASE(), USER() limit 1
select @@character_set_client, @@character_set_connection, @@character_set_server, @@character_set_database limit 1
show databases
show processlist
SHOW FULL PROCESSLIST

# mysqlbinlog
SELECT VERSION()
SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE'
= SELECT @master_binlog_checksum

# go-sql-driver and PyMySQL
SELECT @@max_allowed_packet
SET NAMES utf8mb4
SET NAMES utf8mb4 COLLATE utf8mb4_bin
SET AUTOCOMMIT = 0
= SELECT @@autocommit
COMMIT

# MariaDB Connector/J
set autocommit=1, sql_mode = concat(@@sql_mode,',STRICT_TRANS_TABLES')
SELECT @@max_allowed_packet,@@system_time_zone,@@time_zone,@@auto_increment_increment
set sql_mode=CONCAT(@@sql_mode,',STRICT_TRANS_TABLES'),session_track_system_variables = CONCAT(@@global.session_track_system_variables,',tx_isolation'),NAMES utf8mb4
= SET STATEMENT max_statement_time=60 FOR SHOW MASTER STATUS

# MySQL Connector/J
/* mysql-connector-j-8.4.0 */SELECT  @@session.auto_increment_increment AS auto_increment_increment, @@character_set_client AS character_set_client, @@character_set_connection AS character_set_connection, @@character_set_results AS character_set_results, @@character_set_server AS character_set_server, @@collation_server AS collation_server, @@collation_connection AS collation_connection, @@init_connect AS init_connect, @@interactive_timeout AS interactive_timeout, @@license AS license, @@lower_case_table_names AS lower_case_table_names, @@max_allowed_packet AS max_allowed_packet, @@net_write_timeout AS net_write_timeout, @@performance_schema AS performance_schema, @@sql_mode AS sql_mode, @@system_time_zone AS system_time_zone, @@time_zone AS time_zone, @@wait_timeout AS wait_timeout
= SELECT @@transaction_isolation AS transaction_isolation
SELECT @@query_cache_size AS query_cache_size, @@query_cache_type AS query_cache_type, @@tx_isolation AS transaction_isolation
SET character_set_results = NULL
= SELECT @@character_set_results
SET sql_mode='STRICT_TRANS_TABLES'
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED
= SELECT @@session.transaction_isolation
= SELECT @@session.tx_isolation
SET SESSION TRANSACTION READ ONLY
= SELECT @@session.transaction_read_only
= SELECT @@session.tx_read_only

# mysqld_exporter
SET lock_wait_timeout=2
SELECT @@version
SHOW GLOBAL STATUS
SHOW GLOBAL VARIABLES
= SHOW ALL SLAVES STATUS
= SHOW SLAVE STATUS
= SHOW REPLICA STATUS
= SELECT @@log_bin
= SHOW SLAVE HOSTS
= SHOW REPLICAS

# go-mysql
= SHOW GLOBAL VARIABLES LIKE 'BINLOG_CHECKSUM'
SET @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000
SHOW VARIABLES WHERE Variable_name IN ('rpl_semi_sync_master_enabled', 'rpl_semi_sync_source_enabled')
= SHOW GLOBAL VARIABLES LIKE 'binlog_format';
= SHOW BINARY LOG STATUS
= SELECT @@GLOBAL.GTID_EXECUTED

# zongji
SELECT VERSION() AS version
= select @@GLOBAL.binlog_checksum as checksum
set @master_binlog_checksum=@@global.binlog_checksum
= SHOW BINARY LOGS
= SELECT @@GLOBAL.gtid_executed AS gtidExecuted
= SELECT @@GLOBAL.gtid_current_pos AS gtidPos

# python-mysql-replication
SET @mariadb_slave_capability=4
= SHOW MASTER STATUS
= SHOW VARIABLES LIKE 'BINLOG_ROW_METADATA';

# mysql-binlog-connector-java
= select @@server_id
= show global variables like 'gtid_purged'
set net_write_timeout=600
set net_read_timeout=600
SET @slave_connect_state = '0-1-1'

# Debezium
SHOW VARIABLES
SHOW VARIABLES WHERE Variable_name IN ('character_set_server','collation_server')
SHOW VARIABLES WHERE Variable_name = 'sql_mode'
= SHOW GLOBAL VARIABLES LIKE 'binlog_row_image'
= SHOW GLOBAL VARIABLES LIKE 'GTID_MODE'
= SHOW GLOBAL VARIABLES LIKE 'GTID_BINLOG_POS'
= SHOW SESSION STATUS LIKE 'Ssl_version'
= SELECT @@global.gtid_purged
= SELECT GTID_SUBTRACT(@@global.gtid_executed, @@global.gtid_purged)

# Maxwell
= SHOW VARIABLES LIKE 'server_id'
= SHOW VARIABLES LIKE 'log_bin'
= SHOW VARIABLES LIKE 'enforce_gtid_consistency'
SHOW VARIABLES LIKE 'log_slave_updates'
= SELECT @@server_id as server_id
= select @@lower_case_table_names

# Alibaba canal
set wait_timeout=9999999
set @slave_uuid=uuid()
SET @mariadb_slave_capability='4'
= show global variables  like 'rds\_%'
= show global variables like 'binlog\_checksu_'
= show global variables like 'binlog\_checksu\_'
= show binlog events limit 1
set names 'binary'

# gh-ost and orchestrator
select @@global.version, @@global.port
= select /* gh-ost */@@global.log_bin, @@global.binlog_format
show variables like 'maxscale%'
show global status like 'Uptime'
select @@global.hostname, ifnull(@@global.report_host, ''), @@global.server_id, @@global.version, @@global.version_comment, @@global.read_only, @@global.binlog_format, @@global.log_bin, @@global.log_slave_updates
select @@global.gtid_mode, @@global.server_uuid, @@global.gtid_executed, @@global.gtid_purged, @@global.master_info_repository = 'TABLE', @@global.binlog_row_image

# Other spellings, and settings that only a real server acts on
= /* a comment */ sHoW   binary	LOGS -- and another
= SELECT @@global.server_id `the id`, @@log_bin AS 'logs';
= SHOW /*!50002 GLOBAL */ STATUS WHERE variable_name = 'no such'
SET SESSION binlog_format = ROW, binlog_row_image = MINIMAL
= SELECT @@binlog_row_image, @@global.binlog_row_image
SET character_set_results = binary
SET sql_mode = (SELECT REPLACE('ANSI_QUOTES,NO_ZERO_DATE', 'ANSI_QUOTES,', ''))
= SELECT @@sql_mode
SET sql_log_bin = 0
