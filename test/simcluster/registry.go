package simcluster

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hamba/avro/v2"
)

// registry is a Confluent schema registry for Avro. It checks no compatibility, and knows no references.
type registry struct {
	port *gate

	mu       sync.Mutex
	schemas  []registered     // the first has the id 1
	subjects map[string][]int // the id of each version
}

type registered struct {
	text   string
	schema avro.Schema
}

// subjectVersion is the registry's answer about a schema. Each request gets only some of the fields.
type subjectVersion struct {
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
	ID      int    `json:"id,omitempty"`
	Schema  string `json:"schema,omitempty"`
}

type registryError struct {
	Code    int    `json:"error_code"` // starts with the HTTP status
	Message string `json:"message"`
}

var noCredentials = registryError{401, "Unauthorized"}

func noSchema(id string) registryError { return registryError{40403, "Schema " + id + " not found"} }

func (e registryError) status() int {
	status, _ := strconv.Atoi(itoa(e.Code)[:3])
	return status
}

func (c *Cluster) startRegistry() (err error) {
	c.registry.subjects = map[string][]int{}
	if c.registry.port, err = openGate(c.ctx); err == nil {
		c.serve(&http.Server{Handler: c.registryHandler(), ReadHeaderTimeout: time.Hour}, c.registry.port)
	}
	return err
}

// RegistryURL returns the address of the schema registry. Jobs ask this registry whatever host their
// confluent.schema.registry.url names.
func (c *Cluster) RegistryURL() string { return "http://" + c.registry.port.Addr().String() }

// StopRegistry takes the schema registry down until StartRegistry. Every task of an Avro job then fails, and is retried.
func (c *Cluster) StopRegistry() { c.registry.port.setShut(true) }

// StartRegistry undoes StopRegistry.
func (c *Cluster) StartRegistry() { c.registry.port.setShut(false) }

// RegisterSchema does what POST /subjects/{subject}/versions does, and returns the schema's id.
func (c *Cluster) RegisterSchema(subject, schema string) (id int, err error) {
	parsed, err := avro.ParseWithCache(schema, "", &avro.SchemaCache{})
	if err != nil {
		return 0, err
	}
	r := &c.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if id = slices.IndexFunc(r.schemas, func(s registered) bool { return s.text == schema }) + 1; id == 0 {
		r.schemas = append(r.schemas, registered{schema, parsed})
		id = len(r.schemas)
	}
	if !slices.Contains(r.subjects[subject], id) {
		r.subjects[subject] = append(r.subjects[subject], id)
	}
	return id, nil
}

// EncodeAvro returns a message in Confluent's framing, for Produce. A record is a map[string]any or a struct with
// avro tags; a value of a union is nil, a primitive, or a map from the branch's name to its value.
func (c *Cluster) EncodeAvro(id int, value any) (string, error) {
	s, ok := c.registry.schema(id)
	if !ok {
		return "", fmt.Errorf("no schema has the id %d", id)
	}
	body, err := avro.Marshal(s.schema, value)
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))) + string(body), err
}

func (r *registry) schema(id int) (registered, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id < 1 || id > len(r.schemas) {
		return registered{}, false
	}
	return r.schemas[id-1], true
}

// versions lists those of every subject, in order.
func (r *registry) versions(keep func(subjectVersion) bool) (found []subjectVersion) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, subject := range slices.Sorted(maps.Keys(r.subjects)) {
		for i, id := range r.subjects[subject] {
			if v := (subjectVersion{subject, i + 1, id, r.schemas[id-1].text}); keep(v) {
				found = append(found, v)
			}
		}
	}
	return found
}

// schemasFor returns a task's way to the registry. No task keeps a schema for the next.
func (c *Cluster) schemasFor(url string) func(id int) (avro.Schema, error) {
	refusal := func(e registryError) error {
		return refuse("REST request failed (code %d): %s", e.status(), toJSON(e))
	}
	return func(id int) (avro.Schema, error) {
		s, known := c.registry.schema(id)
		switch auth := c.opts.RegistryAuth; {
		case c.registry.port.isShut():
			return nil, refuse("REST request failed (code -1): HTTP request failed: Couldn't connect to server")
		case auth != "" && !strings.Contains(url, "://"+auth+"@"):
			return nil, refusal(noCredentials)
		case !known:
			return nil, refusal(noSchema(itoa(id)))
		}
		return s.schema, nil
	}
}

func (c *Cluster) registryHandler() http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request) any{
		"GET /schemas/ids/{id}":                      c.getSchema,
		"GET /schemas/ids/{id}/versions":             c.listUses,
		"GET /subjects":                              c.listSubjects,
		"GET /subjects/{subject}/versions":           c.getVersions,
		"GET /subjects/{subject}/versions/{version}": c.getVersions,
		"POST /subjects/{subject}/versions":          c.postSchema,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var body any = noCredentials
			if user, password, _ := r.BasicAuth(); c.opts.RegistryAuth == "" || c.opts.RegistryAuth == user+":"+password {
				body = answer(r)
			}
			w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
			if e, ok := body.(registryError); ok {
				w.WriteHeader(e.status())
			}
			_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
		})
	}
	return mux
}

func (c *Cluster) getSchema(r *http.Request) any {
	id, _ := strconv.Atoi(r.PathValue("id"))
	if s, ok := c.registry.schema(id); ok {
		return subjectVersion{Schema: s.text}
	}
	return noSchema(r.PathValue("id"))
}

func (c *Cluster) listUses(r *http.Request) any {
	uses := c.registry.versions(func(v subjectVersion) bool { return itoa(v.ID) == r.PathValue("id") })
	if uses == nil {
		return noSchema(r.PathValue("id"))
	}
	return mapSlice(uses, func(v subjectVersion) subjectVersion { return subjectVersion{Subject: v.Subject, Version: v.Version} })
}

func (c *Cluster) listSubjects(*http.Request) any {
	firsts := c.registry.versions(func(v subjectVersion) bool { return v.Version == 1 })
	return append([]string{}, mapSlice(firsts, func(v subjectVersion) string { return v.Subject })...)
}

func (c *Cluster) getVersions(r *http.Request) any {
	versions := c.registry.versions(func(v subjectVersion) bool { return v.Subject == r.PathValue("subject") })
	switch n, _ := strconv.Atoi(r.PathValue("version")); {
	case versions == nil:
		return registryError{40401, "Subject '" + r.PathValue("subject") + "' not found."}
	case r.PathValue("version") == "":
		return mapSlice(versions, func(v subjectVersion) int { return v.Version })
	case r.PathValue("version") == "latest", n == -1:
		return versions[len(versions)-1]
	case n >= 1 && n <= len(versions):
		return versions[n-1]
	}
	return registryError{40402, "Version " + r.PathValue("version") + " not found."}
}

func (c *Cluster) postSchema(r *http.Request) any {
	var posted subjectVersion
	err := json.NewDecoder(r.Body).Decode(&posted)
	if err == nil {
		posted.ID, err = c.RegisterSchema(r.PathValue("subject"), posted.Schema)
	}
	if err != nil {
		return registryError{42201, "Invalid schema: " + err.Error()}
	}
	return subjectVersion{ID: posted.ID}
}
