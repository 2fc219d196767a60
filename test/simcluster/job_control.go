package simcluster

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// createJob checks no more than StarRocks does: a COLUMNS list that cannot be planned pauses the job at its first task.
func (c *Cluster) createJob(s *warehouse.Session, stmt *sqlparse.CreateRoutineLoad) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, err := c.sessionDatabase(s, stmt.Job.DB)
	if err != nil {
		return err
	}
	t, ok := c.wh.Table(d.name, stmt.Table)
	switch {
	case !ok:
		return refuse("There is no table named %s", stmt.Table)
	case stmt.Source != "KAFKA":
		return refuse("routine load job does not support this type %s", stmt.Source)
	case d.liveJob(stmt.Job.Name) != nil:
		return refuse("Name %s already used in db %s", stmt.Job.Name, d.name)
	}
	j := &job{
		db: d, name: stmt.Job.Name, tableID: t.ID, tableName: t.Name, user: s.User(), clauses: stmt.LoadClauses,
		state: needSchedule, created: c.Now(), next: map[int32]int64{}, unresolved: map[int32]string{},
		kafka: kafkaProperties{custom: map[string]string{}},
		props: jobProperties{
			loadSettings: loadSettings{maxFilterRatio: 1, timeZone: s.Location().String()},
			concurrency:  int64(c.setting("max_routine_load_task_concurrent_num")),
			maxBatchRows: 200000, intervalSeconds: 10, consumeSeconds: 15, timeoutSeconds: 60,
		},
	}
	if err := cmp.Or(c.wh.CheckTable(s.User(), "INSERT", d.name, t.Name), j.props.setAll(stmt.Properties, c.opts.Version),
		checkClauses(t, j.clauses)); err != nil {
		return err
	}
	if j.kafka.chosen, err = j.kafka.set(stmt.SourceProperties); err != nil {
		return err
	}
	if j.props.format == ingest.Avro && j.kafka.registry == "" {
		return refuse("%s is a required property", registryURL)
	}
	if err := c.subscribe(j); err != nil {
		return err
	}
	j.id = c.newID()
	d.jobs, c.jobs = append(d.jobs, j), append(c.jobs, j)
	return nil
}

func checkClauses(t *warehouse.Table, clauses sqlparse.LoadClauses) error {
	if _, _, err := delimiters(clauses); err != nil {
		return err
	}
	_, err := partitionTest(t, clauses)
	return err
}

// subscribe fixes where a new job starts. OFFSET_END is the end as it is now, as though the scheduler had come at
// once, so a message produced after CREATE is never missed.
func (c *Cluster) subscribe(j *job) error {
	if err := c.ensureTopic(j.kafka.topic, 0); err != nil {
		return refuse("Failed to get all partitions of kafka topic: %s: %s", j.kafka.topic, err)
	}
	topic := c.kafka.PartitionInfos(j.kafka.topic)
	for _, start := range j.kafka.chosen {
		if start.partition < 0 || int(start.partition) >= len(topic) {
			return refuse("there is an invalid custom partition: %d for topic: %s", start.partition, j.kafka.topic)
		}
		j.seek(topic[start.partition], start.offset)
	}
	j.discover(topic)
	if _, ok := j.kafka.custom["group.id"]; !ok {
		j.kafka.custom["group.id"], j.kafka.ownGroup = j.name+"_"+c.newUUID().String(), true
	}
	return nil
}

// discover gives the default offset to each partition that the job has not met, and reports whether there was one.
func (j *job) discover(topic []*kfake.PartitionInfo) bool {
	if j.kafka.chosen != nil || len(topic) <= len(j.next) {
		return false
	}
	for _, p := range topic[len(j.next):] {
		j.seek(p, j.kafka.defaultOffset())
	}
	return true
}

func (j *job) seek(p *kfake.PartitionInfo, offset string) {
	j.unresolved[p.Partition], j.sought = offset, true
	switch offset {
	case offsetBeginning:
		j.next[p.Partition] = p.LogStartOffset
	case offsetEnd:
		j.next[p.Partition] = j.kafka.source().end(p)
	default:
		j.next[p.Partition], _ = strconv.ParseInt(offset, 10, 64) // offsetWord has checked it
		delete(j.unresolved, p.Partition)
	}
}

func (d *database) liveJob(name string) *job {
	for _, j := range d.jobs {
		if j.name == name && !j.isFinal() {
			return j
		}
	}
	return nil
}

// operableJob finds a job that has not ended, for a user who may load into its table.
func (c *Cluster) operableJob(s *warehouse.Session, name sqlparse.Name) (*job, error) {
	d, err := c.sessionDatabase(s, name.DB)
	if err != nil {
		return nil, err
	}
	j := d.liveJob(name.Name)
	if j == nil {
		return nil, refuse("There is not operable routine load job with name %s", name.Name)
	}
	if t, ok := c.wh.TableByID(j.tableID); ok {
		err = c.wh.CheckTable(s.User(), "INSERT", t.DB, t.Name)
	}
	return j, err
}

func (c *Cluster) controlJob(s *warehouse.Session, stmt *sqlparse.ControlRoutineLoad) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	j, err := c.operableJob(s, stmt.Job)
	switch {
	case err != nil:
		return err
	case stmt.Verb == "PAUSE" && j.state == paused:
		return refuse("Could not transform PAUSED to PAUSED")
	case stmt.Verb == "PAUSE":
		j.pause(c.Now(), codeManualPause, "User "+s.User()+" pauses routine load job")
	case stmt.Verb == "RESUME":
		j.resume()
	default:
		j.end(c.Now(), stopped, reason{})
	}
	return nil
}

func (c *Cluster) alterJob(s *warehouse.Session, stmt *sqlparse.AlterRoutineLoad) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	j, err := c.operableJob(s, stmt.Job)
	if err != nil {
		return err
	}
	for _, item := range stmt.Properties {
		if !isAlterable(item.Key) {
			return refuse("%s is invalid property", item.Key)
		}
	}
	props, kafka := j.props, j.kafka
	kafka.custom = maps.Clone(kafka.custom)
	if err := props.setAll(stmt.Properties, c.opts.Version); err != nil {
		return err
	}
	if _, _, err := delimiters(stmt.LoadClauses); err != nil {
		return err
	}
	if j.state != paused {
		return refuse("Only supports modification of PAUSED jobs")
	}
	starts, err := alterSource(&kafka, stmt)
	if err != nil {
		return err
	}
	topic := c.kafka.PartitionInfos(kafka.topic)
	for _, start := range starts {
		if _, ok := j.next[start.partition]; !ok || int(start.partition) >= len(topic) {
			return refuse("The specified partition %d is not in the consumed partitions", start.partition)
		}
	}
	j.props, j.kafka, j.altered, j.printed = props, kafka, true, ""
	for _, start := range starts {
		j.seek(topic[start.partition], start.offset)
	}
	mergeClauses(&j.clauses, stmt.LoadClauses)
	return nil
}

func alterSource(k *kafkaProperties, stmt *sqlparse.AlterRoutineLoad) ([]startOffset, error) {
	_, topic := stmt.SourceProperties.Get("kafka_topic")
	_, partitions := stmt.SourceProperties.Get("kafka_partitions")
	_, offsets := stmt.SourceProperties.Get("kafka_offsets")
	switch {
	case stmt.Source != "" && stmt.Source != "KAFKA":
		return nil, refuse("The specified job type is not: %s", stmt.Source)
	case topic:
		return nil, refuse("kafka_topic is invalid kafka custom property")
	case partitions != offsets:
		return nil, refuse("Partition and offset must be specified at the same time")
	}
	return k.set(stmt.SourceProperties)
}

func mergeClauses(old *sqlparse.LoadClauses, typed sqlparse.LoadClauses) {
	old.ColumnSeparator = cmp.Or(typed.ColumnSeparator, old.ColumnSeparator)
	old.RowDelimiter = cmp.Or(typed.RowDelimiter, old.RowDelimiter)
	if typed.Columns != nil {
		old.Columns = typed.Columns
	}
	if typed.Where != nil {
		old.Where = typed.Where
	}
	if typed.Partitions != nil {
		old.Partitions, old.TemporaryPartitions = typed.Partitions, typed.TemporaryPartitions
	}
}

// reloadFromImage gives the job what an FE makes of it on reading a metadata image.
func (j *job) reloadFromImage(v schema.Version) {
	j.printed = ""
	if v < schema.V42 {
		j.props.maxFilterRatio = 1
	}
	if !j.altered {
		return
	}
	stmt, _ := sqlparse.Parse(j.storedStatement(v), v) // the FE only logs the error, and goes on without clauses
	j.clauses = sqlparse.LoadClauses{}
	if create, ok := stmt.(*sqlparse.CreateRoutineLoad); ok {
		j.clauses = create.LoadClauses
	}
}

// storedStatement is the text that any ALTER puts in place of the job's own. It escapes nothing.
func (j *job) storedStatement(v schema.Version) string {
	var clauses []string
	if typed := j.clauses.ColumnSeparator; typed != nil {
		clauses = append(clauses, "COLUMNS TERMINATED BY '"+*typed+"'")
	}
	if typed := j.clauses.RowDelimiter; typed != nil {
		clauses = append(clauses, "ROWS TERMINATED BY '"+*typed+"'")
	}
	if j.clauses.Columns != nil {
		clauses = append(clauses, "COLUMNS("+strings.Join(sqlparse.PrintColumns(j.clauses.Columns, v, true), ", ")+")")
	}
	if j.clauses.Partitions != nil {
		clauses = append(clauses, "PARTITION("+strings.Join(mapSlice(j.clauses.Partitions, backquote), ", ")+")")
	}
	if j.clauses.Where != nil {
		clauses = append(clauses, "WHERE "+sqlparse.Print(j.clauses.Where, v))
	}
	table := j.tableName
	if v >= schema.V42 {
		table = backquote(table)
	}
	return "CREATE ROUTINE LOAD " + j.name + " ON " + table + " " + strings.Join(clauses, ", ") +
		` PROPERTIES ("desired_concurrent_number"="1") FROM KAFKA ("kafka_topic" = "my_topic")`
}

func backquote(name string) string { return "`" + name + "`" }
