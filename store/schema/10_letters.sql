-- Facts: one row for each rejected row. reread tells a letter that a rewind cleared from one that was blocking, until
-- recovery has found its row.
CREATE TABLE IF NOT EXISTS {db}.`dead_letters` (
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
DISTRIBUTED BY HASH (`id`) BUCKETS 4{properties};

-- What a payload holds beyond its column, from part 1, in the letter's encoding.
CREATE TABLE IF NOT EXISTS {db}.`payload_parts` (
  `id`       VARCHAR(64)      NOT NULL,
  `part`     INT              NOT NULL,
  `payload`  VARCHAR(1048576) NOT NULL,
  `saved_at` DATETIME         NOT NULL
) PRIMARY KEY (`id`, `part`)
DISTRIBUTED BY HASH (`id`) BUCKETS 1{properties};

-- Decisions. They are apart from the facts because every write replaces a whole row.
CREATE TABLE IF NOT EXISTS {db}.`triage` (
  `id`         VARCHAR(64)    NOT NULL,
  `status`     VARCHAR(32)    NOT NULL,
  `owner`      VARCHAR(1024)  NULL,
  `note`       VARCHAR(65533) NULL,
  `attempts`   INT            NOT NULL,
  `updated_at` DATETIME       NOT NULL,
  `run_id`     VARCHAR(64)    NULL,
  `write_id`   VARCHAR(64)    NULL
) PRIMARY KEY (`id`)
DISTRIBUTED BY HASH (`id`) BUCKETS 4{properties};

CREATE VIEW IF NOT EXISTS {db}.`letters` AS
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
FROM {db}.`dead_letters` d LEFT JOIN {db}.`triage` t ON t.`id` = d.`id`;

CREATE VIEW IF NOT EXISTS {db}.`letter_groups` AS
SELECT `group_id`, `job_id`, `db_name`, `job_name`, `error_code`, `error_column`,
  count(*) AS `letters`,
  sum(CASE WHEN `status` = 'open' THEN 1 ELSE 0 END) AS `open_letters`,
  sum(CASE WHEN `status` = 'blocking' THEN 1 ELSE 0 END) AS `blocking_letters`,
  min(`rejected_at`) AS `first_seen`, max(`rejected_at`) AS `last_seen`
FROM {db}.`letters`
WHERE `status` <> 'cleared'
GROUP BY `group_id`, `job_id`, `db_name`, `job_name`, `error_code`, `error_column`;
