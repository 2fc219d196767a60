-- Each alert's latest episode. The state is pending, firing or resolved; fired_at is NULL if it never fired.
CREATE TABLE IF NOT EXISTS {db}.`alerts` (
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
DISTRIBUTED BY HASH (`id`) BUCKETS 1{properties};

-- What people have silenced. A mute applies to the alerts that match all of its columns that are not NULL.
CREATE TABLE IF NOT EXISTS {db}.`mutes` (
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
DISTRIBUTED BY HASH (`id`) BUCKETS 1{properties};
