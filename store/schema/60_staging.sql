-- How far promotion has got with each staging table. The row with the highest step counts; the others are pruned.
CREATE TABLE IF NOT EXISTS {db}.`staging_steps` (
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
DISTRIBUTED BY HASH (`stage_id`) BUCKETS 1{properties};
