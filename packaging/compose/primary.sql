-- Run once, when the primary's volume is new.

-- The replicas log in to binlogd, and have no use for this account.
SET sql_log_bin = 0;
CREATE USER binlogd IDENTIFIED BY 'demo-source';
GRANT REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES ON *.* TO binlogd;
SET sql_log_bin = 1;

CREATE DATABASE shop;
CREATE TABLE shop.orders (
  id       BIGINT AUTO_INCREMENT PRIMARY KEY,
  email    VARCHAR(80) NOT NULL,
  total    DECIMAL(8, 2) NOT NULL,
  status   ENUM('new', 'shipped') NOT NULL DEFAULT 'new',
  placed   DATETIME(3) NOT NULL DEFAULT NOW(3)
);

-- The load. A replicated event is disabled on the replicas, so it runs here alone.
DELIMITER //
CREATE EVENT shop.trade ON SCHEDULE EVERY 1 SECOND DO
BEGIN
  UPDATE shop.orders SET status = 'shipped' WHERE status = 'new';
  INSERT INTO shop.orders (email, total) VALUES (CONCAT('customer', FLOOR(RAND() * 99), '@shop.test'), ROUND(RAND() * 500, 2));
  DELETE FROM shop.orders WHERE placed < NOW() - INTERVAL 1 HOUR LIMIT 2;
END//
