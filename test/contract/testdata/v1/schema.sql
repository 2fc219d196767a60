CREATE DATABASE IF NOT EXISTS `dlq`;

CREATE TABLE IF NOT EXISTS `dlq`.`schema_version` (
  `version`        INT         NOT NULL,
  `readable_from`  INT         NOT NULL,
  `oldest_release` VARCHAR(64) NOT NULL,
  `applied_at`     DATETIME    NOT NULL
) PRIMARY KEY (`version`)
DISTRIBUTED BY HASH (`version`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`dead_letters` (
  `id`                 VARCHAR(64)      NOT NULL,
  `group_id`           VARCHAR(64)      NOT NULL,
  `job_id`             BIGINT           NOT NULL,
  `job_name`           VARCHAR(1024)    NOT NULL,
  `db_name`            VARCHAR(1024)    NOT NULL,
  `table_name`         VARCHAR(4096)    NOT NULL,
  `task_id`            VARCHAR(64)      NULL,
  `task_label`         VARCHAR(2048)    NULL,
  `window_seq`         BIGINT           NULL,
  `rejected_at`        DATETIME         NOT NULL,
  `collected_at`       DATETIME         NOT NULL,
  `cleared_at`         DATETIME         NULL,
  `reread`             BOOLEAN          NULL,
  `outcome`            VARCHAR(32)      NOT NULL,
  `evidence`           VARCHAR(32)      NOT NULL,
  `error_code`         VARCHAR(32)      NOT NULL,
  `error_column`       VARCHAR(4096)    NULL,
  `error_message`      VARCHAR(65533)   NOT NULL,
  `payload`            VARCHAR(1048576) NOT NULL,
  `payload_encoding`   VARCHAR(16)      NOT NULL,
  `payload_bytes`      BIGINT           NOT NULL,
  `payload_parts`      INT              NOT NULL,
  `payload_kind`       VARCHAR(16)      NOT NULL,
  `kafka_topic`        VARCHAR(1024)    NULL,
  `kafka_partition`    INT              NULL,
  `kafka_offset`       BIGINT           NULL,
  `row_index`          INT              NULL,
  `kafka_timestamp`    DATETIME         NULL,
  `kafka_key`          VARCHAR(1048576) NULL,
  `kafka_key_encoding` VARCHAR(16)      NULL,
  `kafka_headers`      VARCHAR(1048576) NULL
) PRIMARY KEY (`id`)
DISTRIBUTED BY HASH (`id`) BUCKETS 4
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`payload_parts` (
  `id`       VARCHAR(64)      NOT NULL,
  `part`     INT              NOT NULL,
  `payload`  VARCHAR(1048576) NOT NULL,
  `saved_at` DATETIME         NOT NULL
) PRIMARY KEY (`id`, `part`)
DISTRIBUTED BY HASH (`id`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`triage` (
  `id`         VARCHAR(64)    NOT NULL,
  `status`     VARCHAR(32)    NOT NULL,
  `owner`      VARCHAR(1024)  NULL,
  `note`       VARCHAR(65533) NULL,
  `attempts`   INT            NOT NULL,
  `updated_at` DATETIME       NOT NULL,
  `run_id`     VARCHAR(64)    NULL,
  `write_id`   VARCHAR(64)    NULL
) PRIMARY KEY (`id`)
DISTRIBUTED BY HASH (`id`) BUCKETS 4
PROPERTIES ("replication_num" = "1");

CREATE VIEW IF NOT EXISTS `dlq`.`letters` AS
SELECT d.`id`, d.`group_id`, d.`job_id`, d.`job_name`, d.`db_name`, d.`table_name`, d.`task_id`, d.`task_label`, d.`window_seq`,
  d.`rejected_at`, d.`collected_at`, d.`cleared_at`, d.`outcome`, d.`evidence`,
  d.`error_code`, d.`error_column`, d.`error_message`,
  d.`payload`, d.`payload_encoding`, d.`payload_bytes`, d.`payload_parts`, d.`payload_kind`,
  d.`kafka_topic`, d.`kafka_partition`, d.`kafka_offset`, d.`row_index`, d.`kafka_timestamp`,
  d.`kafka_key`, d.`kafka_key_encoding`, d.`kafka_headers`,
  CASE WHEN t.`status` = 'erased' THEN 'erased'
       WHEN d.`outcome` IN ('blocking', 'cleared') THEN d.`outcome`
       ELSE coalesce(t.`status`, 'open') END AS `status`,
  t.`owner`, t.`note`, coalesce(t.`attempts`, 0) AS `attempts`, t.`updated_at`
FROM `dlq`.`dead_letters` d LEFT JOIN `dlq`.`triage` t ON t.`id` = d.`id`;

CREATE VIEW IF NOT EXISTS `dlq`.`letter_groups` AS
SELECT `group_id`, `job_id`, `db_name`, `job_name`, `error_code`, `error_column`,
  count(*) AS `letters`,
  sum(CASE WHEN `status` = 'open' THEN 1 ELSE 0 END) AS `open_letters`,
  sum(CASE WHEN `status` = 'blocking' THEN 1 ELSE 0 END) AS `blocking_letters`,
  min(`rejected_at`) AS `first_seen`, max(`rejected_at`) AS `last_seen`
FROM `dlq`.`letters`
WHERE `status` <> 'cleared'
GROUP BY `group_id`, `job_id`, `db_name`, `job_name`, `error_code`, `error_column`;

CREATE TABLE IF NOT EXISTS `dlq`.`jobs` (
  `job_id`     BIGINT           NOT NULL,
  `db_name`    VARCHAR(1024)    NOT NULL,
  `job_name`   VARCHAR(1024)    NOT NULL,
  `table_name` VARCHAR(4096)    NOT NULL,
  `state`      VARCHAR(32)      NOT NULL,
  `health`     VARCHAR(32)      NOT NULL,
  `since`      DATETIME         NOT NULL,
  `fault`      VARCHAR(32)      NULL,
  `paused_at`  DATETIME         NULL,
  `active_at`  DATETIME         NULL,
  `counters`   VARCHAR(1024)    NOT NULL,
  `waiting`    VARCHAR(1048576) NULL,
  `rewind`     VARCHAR(1048576) NULL,
  `updated_at` DATETIME         NOT NULL
) PRIMARY KEY (`job_id`)
DISTRIBUTED BY HASH (`job_id`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`definitions` (
  `id`       VARCHAR(64)      NOT NULL,
  `body`     VARCHAR(1048576) NOT NULL,
  `saved_at` DATETIME         NOT NULL
) PRIMARY KEY (`id`)
DISTRIBUTED BY HASH (`id`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`job_windows` (
  `job_id`          BIGINT           NOT NULL,
  `seq`             BIGINT           NOT NULL,
  `db_name`         VARCHAR(1024)    NOT NULL,
  `job_name`        VARCHAR(1024)    NOT NULL,
  `table_name`      VARCHAR(4096)    NOT NULL,
  `kind`            VARCHAR(16)      NOT NULL,
  `epoch`           INT              NOT NULL,
  `started_at`      DATETIME         NOT NULL,
  `ended_at`        DATETIME         NOT NULL,
  `asked_at`        DATETIME         NULL,
  `from_offsets`    VARCHAR(1048576) NULL,
  `to_offsets`      VARCHAR(1048576) NULL,
  `total_rows`      BIGINT           NOT NULL,
  `loaded_rows`     BIGINT           NOT NULL,
  `unselected_rows` BIGINT           NOT NULL,
  `rejected_rows`   BIGINT           NOT NULL,
  `received_bytes`  BIGINT           NOT NULL,
  `read_offsets`    BIGINT           NOT NULL,
  `committed_tasks` BIGINT           NOT NULL,
  `aborted_tasks`   BIGINT           NOT NULL,
  `skipped_offsets` BIGINT           NOT NULL,
  `borrowed_rows`   BIGINT           NOT NULL,
  `captured_rows`   BIGINT           NOT NULL,
  `replayable_rows` BIGINT           NOT NULL,
  `gap_cause`       VARCHAR(32)      NOT NULL,
  `rollback_sign`   VARCHAR(16)      NULL,
  `new_logs`        VARCHAR(1024)    NULL,
  `logs`            VARCHAR(1024)    NULL,
  `counters`        VARCHAR(1024)    NOT NULL,
  `rejected_total`  BIGINT           NOT NULL,
  `settings_id`     VARCHAR(64)      NULL,
  `table_schema_id` VARCHAR(64)      NULL
) PRIMARY KEY (`job_id`, `seq`)
DISTRIBUTED BY HASH (`job_id`) BUCKETS 4
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`load_tasks` (
  `task_id`         VARCHAR(64)   NOT NULL,
  `job_id`          BIGINT        NOT NULL,
  `db_name`         VARCHAR(1024) NOT NULL,
  `job_name`        VARCHAR(1024) NOT NULL,
  `task_label`      VARCHAR(2048) NOT NULL,
  `fate`            VARCHAR(16)   NULL,
  `outcome`         VARCHAR(16)   NOT NULL,
  `ended_at`        DATETIME      NULL,
  `seen_at`         DATETIME      NOT NULL,
  `load_id`         BIGINT        NULL,
  `log_url`         VARCHAR(2048) NULL,
  `fetch_state`     VARCHAR(16)   NOT NULL,
  `log_entries`     BIGINT        NOT NULL,
  `native_rows`     BIGINT        NOT NULL,
  `window_seq`      BIGINT        NULL,
  `rejected_rows`   BIGINT        NULL,
  `accounted_rows`  BIGINT        NOT NULL,
  `captured_rows`   BIGINT        NOT NULL,
  `replayable_rows` BIGINT        NOT NULL,
  `gap_cause`       VARCHAR(32)   NULL
) PRIMARY KEY (`task_id`)
DISTRIBUTED BY HASH (`task_id`) BUCKETS 4
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`recoveries` (
  `job_id`            BIGINT      NOT NULL,
  `seq`               BIGINT      NOT NULL,
  `ended_at`          DATETIME    NOT NULL,
  `rejected_rows`     BIGINT      NOT NULL,
  `rejected_total`    BIGINT      NOT NULL,
  `state`             VARCHAR(32) NOT NULL,
  `sealed`            BOOLEAN     NOT NULL,
  `requested`         BOOLEAN     NOT NULL,
  `new_letters`       BIGINT      NOT NULL,
  `dropped_rows`      BIGINT      NOT NULL,
  `oversize_rows`     BIGINT      NOT NULL,
  `unreplayable_rows` BIGINT      NOT NULL,
  `moved_rows`        BIGINT      NOT NULL,
  `returned_rows`     BIGINT      NOT NULL,
  `read_bytes`        BIGINT      NOT NULL,
  `trial_bytes`       BIGINT      NOT NULL,
  `quiet_until`       DATETIME    NULL,
  `expires_at`        DATETIME    NULL,
  `updated_at`        DATETIME    NOT NULL
) PRIMARY KEY (`job_id`, `seq`)
DISTRIBUTED BY HASH (`job_id`) BUCKETS 4
PROPERTIES ("replication_num" = "1");

CREATE VIEW IF NOT EXISTS `dlq`.`window_coverage` AS
SELECT c.`job_id`, c.`seq`, c.`db_name`, c.`job_name`, c.`table_name`, c.`kind`, c.`epoch`, c.`started_at`, c.`ended_at`,
  c.`from_offsets`, c.`to_offsets`, c.`total_rows`, c.`loaded_rows`, c.`unselected_rows`, c.`skipped_offsets`,
  c.`rejected`, c.`captured`, least(c.`replayable`, c.`captured`) AS `replayable`, c.`rejected` - c.`captured` AS `missing`,
  c.`unexplained`, c.`unexplained_cause`, c.`capped`, c.`moved`, c.`recovery`, c.`expires_at`
FROM (
  SELECT w.`job_id`, w.`seq`, w.`db_name`, w.`job_name`, w.`table_name`, w.`kind`, w.`epoch`, w.`started_at`, w.`ended_at`,
    w.`from_offsets`, w.`to_offsets`, w.`total_rows`, w.`loaded_rows`, w.`unselected_rows`, w.`skipped_offsets`,
    w.`rejected_rows` + w.`borrowed_rows` + coalesce(r.`returned_rows`, 0) AS `rejected`,
    CASE WHEN r.`state` = 'done' THEN greatest(w.`rejected_rows` + w.`borrowed_rows` + r.`returned_rows` - r.`oversize_rows`, 0)
      ELSE w.`captured_rows` + greatest(coalesce(t.`captured`, 0) - coalesce(r.`moved_rows`, 0), 0) END AS `captured`,
    CASE WHEN r.`state` = 'done' AND r.`unreplayable_rows` >= w.`rejected_rows` THEN 0
      WHEN r.`state` = 'done' THEN greatest(w.`rejected_rows` + w.`borrowed_rows` + r.`returned_rows` - r.`unreplayable_rows`, 0)
      ELSE w.`replayable_rows` + coalesce(t.`replayable`, 0) END AS `replayable`,
    w.`rejected_rows` + w.`borrowed_rows` - w.`captured_rows` - coalesce(t.`accounted`, 0) AS `unexplained`,
    coalesce(t.`unread_cause`, t.`any_cause`, w.`gap_cause`) AS `unexplained_cause`,
    (coalesce(t.`capped`, 0) > 0 OR w.`gap_cause` = 'log_capped') AS `capped`,
    least(coalesce(t.`captured`, 0), coalesce(r.`moved_rows`, 0)) + coalesce(r.`returned_rows`, 0) AS `moved`,
    r.`state` AS `recovery`, r.`expires_at`
  FROM `dlq`.`job_windows` w LEFT JOIN (
    SELECT `job_id`, `window_seq`, sum(`accounted_rows`) AS `accounted`,
      sum(least(`captured_rows`, `accounted_rows`)) AS `captured`,
      sum(least(`replayable_rows`, `accounted_rows`)) AS `replayable`,
      sum(CASE WHEN `rejected_rows` IS NULL AND `gap_cause` = 'log_capped' THEN 1 ELSE 0 END) AS `capped`,
      min(CASE WHEN (`rejected_rows` IS NULL OR `rejected_rows` > `accounted_rows` OR `outcome` = 'unknown')
        AND `gap_cause` <> 'log_capped' THEN `gap_cause` END) AS `unread_cause`,
      min(CASE WHEN `rejected_rows` IS NULL OR `rejected_rows` > `accounted_rows` OR `outcome` = 'unknown'
        THEN `gap_cause` END) AS `any_cause`
    FROM `dlq`.`load_tasks` WHERE `window_seq` IS NOT NULL GROUP BY `job_id`, `window_seq`
  ) t ON t.`job_id` = w.`job_id` AND t.`window_seq` = w.`seq`
  LEFT JOIN `dlq`.`recoveries` r
    ON r.`job_id` = w.`job_id` AND r.`seq` = w.`seq` AND r.`rejected_rows` = w.`rejected_rows` AND r.`rejected_total` = w.`rejected_total`
  WHERE w.`kind` <> 'folded'
) c;

CREATE VIEW IF NOT EXISTS `dlq`.`gaps` AS
SELECT `job_id`, `seq`, `db_name`, `job_name`, `kind`, `started_at`, `ended_at`, `from_offsets`, `to_offsets`, `cause`,
  sum(`missing`) AS `missing`, `recovery`, `expires_at`
FROM (
  SELECT `job_id`, `seq`, `db_name`, `job_name`, `kind`, `started_at`, `ended_at`, `from_offsets`, `to_offsets`, `recovery`, `expires_at`,
    CASE WHEN `recovery` = 'done' THEN 'entry_too_large' ELSE `unexplained_cause` END AS `cause`,
    CASE WHEN `recovery` = 'done' THEN `missing` ELSE greatest(`unexplained`, 0) + `moved` END AS `missing`
  FROM `dlq`.`window_coverage`
  UNION ALL
  SELECT w.`job_id`, w.`seq`, w.`db_name`, w.`job_name`, w.`kind`, w.`started_at`, w.`ended_at`, w.`from_offsets`, w.`to_offsets`,
    r.`state` AS `recovery`, r.`expires_at`, t.`gap_cause` AS `cause`, t.`accounted_rows` - t.`captured_rows` AS `missing`
  FROM `dlq`.`load_tasks` t JOIN `dlq`.`job_windows` w ON t.`job_id` = w.`job_id` AND t.`window_seq` = w.`seq`
  LEFT JOIN `dlq`.`recoveries` r
    ON r.`job_id` = w.`job_id` AND r.`seq` = w.`seq` AND r.`rejected_rows` = w.`rejected_rows` AND r.`rejected_total` = w.`rejected_total`
  WHERE w.`kind` <> 'folded' AND coalesce(r.`state`, '') <> 'done'
) g
WHERE g.`missing` > 0
GROUP BY `job_id`, `seq`, `db_name`, `job_name`, `kind`, `started_at`, `ended_at`, `from_offsets`, `to_offsets`, `cause`, `recovery`, `expires_at`;

CREATE VIEW IF NOT EXISTS `dlq`.`coverage` AS
SELECT `job_id`, max(`db_name`) AS `db_name`, max(`job_name`) AS `job_name`,
  sum(CASE WHEN `kind` <> 'earlier' THEN `rejected` ELSE 0 END) AS `rejected`,
  sum(CASE WHEN `kind` <> 'earlier' THEN `captured` ELSE 0 END) AS `captured`,
  sum(CASE WHEN `kind` <> 'earlier' THEN `replayable` ELSE 0 END) AS `replayable`,
  sum(CASE WHEN `kind` <> 'earlier' THEN `missing` ELSE 0 END) AS `missing`,
  sum(CASE WHEN `kind` = 'earlier' THEN `rejected` ELSE 0 END) AS `earlier_rejected`,
  sum(CASE WHEN `kind` = 'earlier' THEN `captured` ELSE 0 END) AS `earlier_captured`,
  sum(`skipped_offsets`) AS `skipped_offsets`
FROM `dlq`.`window_coverage`
GROUP BY `job_id`;

CREATE VIEW IF NOT EXISTS `dlq`.`rejection_rates` AS
SELECT m.`job_id`, m.`db_name`, m.`job_name`, m.`minute_at`, m.`total_rows`, m.`loaded_rows`,
  m.`rejected`, m.`captured`, m.`replayable`, m.`missing`,
  m.`rejected` / nullif(m.`total_rows`, 0) AS `rejection_ratio`
FROM (
  SELECT `job_id`, `db_name`, `job_name`, date_trunc('minute', `ended_at`) AS `minute_at`,
    sum(`total_rows`) AS `total_rows`, sum(`loaded_rows`) AS `loaded_rows`, sum(`rejected`) AS `rejected`,
    sum(`captured`) AS `captured`, sum(`replayable`) AS `replayable`, sum(`missing`) AS `missing`
  FROM `dlq`.`window_coverage`
  WHERE `kind` NOT IN ('earlier', 'archive')
  GROUP BY `job_id`, `db_name`, `job_name`, date_trunc('minute', `ended_at`)
) m;

CREATE TABLE IF NOT EXISTS `dlq`.`skipped_ranges` (
  `job_id`          BIGINT   NOT NULL,
  `kafka_partition` INT      NOT NULL,
  `from_offset`     BIGINT   NOT NULL,
  `to_offset`       BIGINT   NOT NULL,
  `skipped_at`      DATETIME NOT NULL
) PRIMARY KEY (`job_id`, `kafka_partition`, `from_offset`)
DISTRIBUTED BY HASH (`job_id`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`leases` (
  `purpose`    VARCHAR(32)      NOT NULL,
  `holder_id`  VARCHAR(64)      NOT NULL,
  `holder`     VARCHAR(1024)    NOT NULL,
  `epoch`      BIGINT           NOT NULL,
  `nonce`      VARCHAR(64)      NOT NULL,
  `list_id`    VARCHAR(64)      NOT NULL,
  `resources`  VARCHAR(1048576) NOT NULL,
  `expires_at` DATETIME         NOT NULL,
  `expires_ms` BIGINT           NOT NULL
) PRIMARY KEY (`purpose`, `holder_id`)
DISTRIBUTED BY HASH (`purpose`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`runs` (
  `run_id`     VARCHAR(64)      NOT NULL,
  `kind`       VARCHAR(32)      NOT NULL,
  `actor`      VARCHAR(1024)    NOT NULL,
  `started_at` DATETIME         NOT NULL,
  `started_us` BIGINT           NOT NULL,
  `updated_at` DATETIME         NOT NULL,
  `ended_at`   DATETIME         NULL,
  `job_id`     BIGINT           NULL,
  `db_name`    VARCHAR(1024)    NULL,
  `job_name`   VARCHAR(1024)    NULL,
  `filter`     VARCHAR(65533)   NULL,
  `note`       VARCHAR(65533)   NULL,
  `selected`   BIGINT           NOT NULL,
  `succeeded`  BIGINT           NOT NULL,
  `failed`     BIGINT           NOT NULL,
  `skipped`    BIGINT           NOT NULL,
  `outcome`    VARCHAR(32)      NOT NULL,
  `error`      VARCHAR(65533)   NULL,
  `detail`     VARCHAR(1048576) NULL
) PRIMARY KEY (`run_id`)
DISTRIBUTED BY HASH (`run_id`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`run_letters` (
  `run_id`    VARCHAR(64) NOT NULL,
  `letter_id` VARCHAR(64) NOT NULL,
  `seq`       BIGINT      NOT NULL
) PRIMARY KEY (`run_id`, `letter_id`)
DISTRIBUTED BY HASH (`letter_id`) BUCKETS 4
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`republished` (
  `id`              VARCHAR(64)   NOT NULL,
  `outcome`         VARCHAR(16)   NOT NULL,
  `kafka_topic`     VARCHAR(1024) NOT NULL,
  `kafka_partition` INT           NULL,
  `kafka_offset`    BIGINT        NULL,
  `sent_at`         DATETIME      NOT NULL
) PRIMARY KEY (`id`)
DISTRIBUTED BY HASH (`id`) BUCKETS 4
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`alerts` (
  `id`          VARCHAR(64)    NOT NULL,
  `rule`        VARCHAR(64)    NOT NULL,
  `severity`    VARCHAR(16)    NOT NULL,
  `db_name`     VARCHAR(1024)  NULL,
  `job_name`    VARCHAR(1024)  NULL,
  `group_id`    VARCHAR(64)    NULL,
  `cause`       VARCHAR(256)   NULL,
  `state`       VARCHAR(16)    NOT NULL,
  `muted`       BOOLEAN        NOT NULL,
  `summary`     VARCHAR(65533) NOT NULL,
  `reason`      VARCHAR(65533) NULL,
  `next_steps`  VARCHAR(65533) NOT NULL,
  `since`       DATETIME       NOT NULL,
  `fired_at`    DATETIME       NULL,
  `resolved_at` DATETIME       NULL,
  `duty`        VARCHAR(64)    NOT NULL,
  `told`        VARCHAR(65533) NULL,
  `updated_at`  DATETIME       NOT NULL
) PRIMARY KEY (`id`)
DISTRIBUTED BY HASH (`id`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`mutes` (
  `id`          VARCHAR(64)    NOT NULL,
  `job_pattern` VARCHAR(4096)  NULL,
  `group_id`    VARCHAR(64)    NULL,
  `gap_cause`   VARCHAR(64)    NULL,
  `rule`        VARCHAR(64)    NULL,
  `peak_rows`   BIGINT         NOT NULL,
  `until_at`    DATETIME       NOT NULL,
  `note`        VARCHAR(65533) NULL,
  `actor`       VARCHAR(1024)  NOT NULL,
  `created_at`  DATETIME       NOT NULL
) PRIMARY KEY (`id`)
DISTRIBUTED BY HASH (`id`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

CREATE TABLE IF NOT EXISTS `dlq`.`staging_steps` (
  `stage_id`      VARCHAR(64)      NOT NULL,
  `step`          BIGINT           NOT NULL,
  `db_name`       VARCHAR(1024)    NOT NULL,
  `job_name`      VARCHAR(1024)    NOT NULL,
  `job_id`        BIGINT           NOT NULL,
  `kafka_topic`   VARCHAR(1024)    NOT NULL,
  `nonce`         VARCHAR(64)      NOT NULL,
  `taken_at`      DATETIME         NOT NULL,
  `state`         VARCHAR(16)      NOT NULL,
  `batch`         VARCHAR(64)      NOT NULL,
  `claim_label`   VARCHAR(128)     NOT NULL,
  `load_label`    VARCHAR(128)     NOT NULL,
  `loaded_batch`  VARCHAR(64)      NOT NULL,
  `loaded_since`  DATETIME         NULL,
  `promoted_rows` BIGINT           NOT NULL,
  `withheld_rows` BIGINT           NOT NULL,
  `filtered_rows` BIGINT           NOT NULL,
  `warnings`      VARCHAR(1048576) NULL
) PRIMARY KEY (`stage_id`, `step`)
DISTRIBUTED BY HASH (`stage_id`) BUCKETS 1
PROPERTIES ("replication_num" = "1");

INSERT INTO `dlq`.`schema_version` (`version`, `readable_from`, `oldest_release`, `applied_at`) VALUES (1, 1, '0.1.0', utc_timestamp());

