-- Each bulk action, replay, unstick and promotion. Only the process that carries a run out rewrites its row.
CREATE TABLE IF NOT EXISTS {db}.`runs` (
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
DISTRIBUTED BY HASH (`run_id`) BUCKETS 1{properties};

-- The letters of each run, as they were selected when it began, numbered from 1.
CREATE TABLE IF NOT EXISTS {db}.`run_letters` (
  `run_id`    VARCHAR(64) NOT NULL,
  `letter_id` VARCHAR(64) NOT NULL,
  `seq`       BIGINT      NOT NULL
) PRIMARY KEY (`run_id`, `letter_id`)
DISTRIBUTED BY HASH (`letter_id`) BUCKETS 4{properties};
