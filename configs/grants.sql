-- The grants for srdlq, as printed by `srdlq schema --grants`. Each tier adds to those before it.
-- First create the user, if there is none:
-- CREATE USER 'srdlq'@'%' IDENTIFIED BY '...';

-- Tier collect: watch jobs and keep the store. It can write to no other table.
CREATE DATABASE IF NOT EXISTS `dlq`;
GRANT CREATE TABLE, CREATE VIEW ON DATABASE `dlq` TO USER 'srdlq'@'%';
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN DATABASE `dlq` TO USER 'srdlq'@'%';
GRANT SELECT ON ALL VIEWS IN DATABASE `dlq` TO USER 'srdlq'@'%';
-- StarRocks shows a job only to users with a grant on its table. You can narrow this to ON TABLE db.name.
GRANT SELECT ON ALL TABLES IN ALL DATABASES TO USER 'srdlq'@'%';
-- Optional, to find tasks that the FE has forgotten. The first needs 3.3; the second also allows changing settings.
-- GRANT SELECT ON TABLE _statistics_.loads_history TO USER 'srdlq'@'%';
-- GRANT OPERATE ON SYSTEM TO USER 'srdlq'@'%';
-- Optional, on 4.2, to read the rejected rows that StarRocks keeps itself.
-- GRANT SELECT ON TABLE _statistics_.rejected_records TO USER 'srdlq'@'%';

-- Tier trial: alter and drop tables and views in the store's database, such as scratch tables.
GRANT ALTER, DROP ON ALL TABLES IN DATABASE `dlq` TO USER 'srdlq'@'%';
GRANT ALTER, DROP ON ALL VIEWS IN DATABASE `dlq` TO USER 'srdlq'@'%';

-- Tier act: load rows into the jobs' tables, and pause, alter and resume the jobs.
GRANT INSERT ON ALL TABLES IN ALL DATABASES TO USER 'srdlq'@'%';
