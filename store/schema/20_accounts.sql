-- Each job as the agent last recorded it.
CREATE TABLE IF NOT EXISTS {db}.`jobs` (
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
DISTRIBUTED BY HASH (`job_id`) BUCKETS 1{properties};

-- Job settings and table schemas as JSON, named by their content.
CREATE TABLE IF NOT EXISTS {db}.`definitions` (
  `id`       VARCHAR(64)      NOT NULL,
  `body`     VARCHAR(1048576) NOT NULL,
  `saved_at` DATETIME         NOT NULL
) PRIMARY KEY (`id`)
DISTRIBUTED BY HASH (`id`) BUCKETS 1{properties};

-- What a job consumed between two polls. A job's last window is its checkpoint.
CREATE TABLE IF NOT EXISTS {db}.`job_windows` (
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
DISTRIBUTED BY HASH (`job_id`) BUCKETS 4{properties};

-- Each task that rejected rows or wrote a log.
CREATE TABLE IF NOT EXISTS {db}.`load_tasks` (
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
DISTRIBUTED BY HASH (`task_id`) BUCKETS 4{properties};

-- What came of reading a window again from Kafka. A row counts only while the window spans the same rejected rows.
CREATE TABLE IF NOT EXISTS {db}.`recoveries` (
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
DISTRIBUTED BY HASH (`job_id`) BUCKETS 4{properties};

-- A folded window is already counted in its job's archive, so no view may show it or anything joined to it.
-- A recovered window has all its rows. Any other has those of its tasks, less those that proved to be a neighbour's.
-- Rows that no task accounts for are put down to one that may have more than it has booked, an unread log first.
CREATE VIEW IF NOT EXISTS {db}.`window_coverage` AS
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
  FROM {db}.`job_windows` w LEFT JOIN (
    SELECT `job_id`, `window_seq`, sum(`accounted_rows`) AS `accounted`,
      sum(least(`captured_rows`, `accounted_rows`)) AS `captured`,
      sum(least(`replayable_rows`, `accounted_rows`)) AS `replayable`,
      sum(CASE WHEN `rejected_rows` IS NULL AND `gap_cause` = 'log_capped' THEN 1 ELSE 0 END) AS `capped`,
      min(CASE WHEN (`rejected_rows` IS NULL OR `rejected_rows` > `accounted_rows` OR `outcome` = 'unknown')
        AND `gap_cause` <> 'log_capped' THEN `gap_cause` END) AS `unread_cause`,
      min(CASE WHEN `rejected_rows` IS NULL OR `rejected_rows` > `accounted_rows` OR `outcome` = 'unknown'
        THEN `gap_cause` END) AS `any_cause`
    FROM {db}.`load_tasks` WHERE `window_seq` IS NOT NULL GROUP BY `job_id`, `window_seq`
  ) t ON t.`job_id` = w.`job_id` AND t.`window_seq` = w.`seq`
  LEFT JOIN {db}.`recoveries` r
    ON r.`job_id` = w.`job_id` AND r.`seq` = w.`seq` AND r.`rejected_rows` = w.`rejected_rows` AND r.`rejected_total` = w.`rejected_total`
  WHERE w.`kind` <> 'folded'
) c;

-- cause says why the logs lack the rows, and recovery why Kafka has not supplied them.
CREATE VIEW IF NOT EXISTS {db}.`gaps` AS
SELECT `job_id`, `seq`, `db_name`, `job_name`, `kind`, `started_at`, `ended_at`, `from_offsets`, `to_offsets`, `cause`,
  sum(`missing`) AS `missing`, `recovery`, `expires_at`
FROM (
  SELECT `job_id`, `seq`, `db_name`, `job_name`, `kind`, `started_at`, `ended_at`, `from_offsets`, `to_offsets`, `recovery`, `expires_at`,
    CASE WHEN `recovery` = 'done' THEN 'entry_too_large' ELSE `unexplained_cause` END AS `cause`,
    CASE WHEN `recovery` = 'done' THEN `missing` ELSE greatest(`unexplained`, 0) + `moved` END AS `missing`
  FROM {db}.`window_coverage`
  UNION ALL
  SELECT w.`job_id`, w.`seq`, w.`db_name`, w.`job_name`, w.`kind`, w.`started_at`, w.`ended_at`, w.`from_offsets`, w.`to_offsets`,
    r.`state` AS `recovery`, r.`expires_at`, t.`gap_cause` AS `cause`, t.`accounted_rows` - t.`captured_rows` AS `missing`
  FROM {db}.`load_tasks` t JOIN {db}.`job_windows` w ON t.`job_id` = w.`job_id` AND t.`window_seq` = w.`seq`
  LEFT JOIN {db}.`recoveries` r
    ON r.`job_id` = w.`job_id` AND r.`seq` = w.`seq` AND r.`rejected_rows` = w.`rejected_rows` AND r.`rejected_total` = w.`rejected_total`
  WHERE w.`kind` <> 'folded' AND coalesce(r.`state`, '') <> 'done'
) g
WHERE g.`missing` > 0
GROUP BY `job_id`, `seq`, `db_name`, `job_name`, `kind`, `started_at`, `ended_at`, `from_offsets`, `to_offsets`, `cause`, `recovery`, `expires_at`;

-- Rows rejected before srdlq first saw a job are counted apart.
CREATE VIEW IF NOT EXISTS {db}.`coverage` AS
SELECT `job_id`, max(`db_name`) AS `db_name`, max(`job_name`) AS `job_name`,
  sum(CASE WHEN `kind` <> 'earlier' THEN `rejected` ELSE 0 END) AS `rejected`,
  sum(CASE WHEN `kind` <> 'earlier' THEN `captured` ELSE 0 END) AS `captured`,
  sum(CASE WHEN `kind` <> 'earlier' THEN `replayable` ELSE 0 END) AS `replayable`,
  sum(CASE WHEN `kind` <> 'earlier' THEN `missing` ELSE 0 END) AS `missing`,
  sum(CASE WHEN `kind` = 'earlier' THEN `rejected` ELSE 0 END) AS `earlier_rejected`,
  sum(CASE WHEN `kind` = 'earlier' THEN `captured` ELSE 0 END) AS `earlier_captured`,
  sum(`skipped_offsets`) AS `skipped_offsets`
FROM {db}.`window_coverage`
GROUP BY `job_id`;

CREATE VIEW IF NOT EXISTS {db}.`rejection_rates` AS
SELECT m.`job_id`, m.`db_name`, m.`job_name`, m.`minute_at`, m.`total_rows`, m.`loaded_rows`,
  m.`rejected`, m.`captured`, m.`replayable`, m.`missing`,
  m.`rejected` / nullif(m.`total_rows`, 0) AS `rejection_ratio`
FROM (
  SELECT `job_id`, `db_name`, `job_name`, date_trunc('minute', `ended_at`) AS `minute_at`,
    sum(`total_rows`) AS `total_rows`, sum(`loaded_rows`) AS `loaded_rows`, sum(`rejected`) AS `rejected`,
    sum(`captured`) AS `captured`, sum(`replayable`) AS `replayable`, sum(`missing`) AS `missing`
  FROM {db}.`window_coverage`
  WHERE `kind` NOT IN ('earlier', 'archive')
  GROUP BY `job_id`, `db_name`, `job_name`, date_trunc('minute', `ended_at`)
) m;
