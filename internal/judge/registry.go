package judge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/srdlq/srdlq/deadletter"
)

const (
	registryTimeout = 30 * time.Second
	maxSchemas      = 1024
)

// Registry reads and keeps the schemas of a Confluent registry. Judges may share one.
type Registry struct {
	client *sr.Client

	mu      sync.Mutex
	schemas map[uint32]*writerSchema
}

// writerSchema is what a registry has under an id: a record, or else the fate of each message that names the id.
type writerSchema struct {
	record  *avro.RecordSchema
	refusal Result
}

// NewRegistry returns a registry that asks through client.
func NewRegistry(client *sr.Client) *Registry {
	return &Registry{client: client, schemas: map[uint32]*writerSchema{}}
}

func (r *Registry) cached(id uint32) *writerSchema {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.schemas[id]
}

func (r *Registry) schema(ctx context.Context, id uint32) (*writerSchema, error) {
	if s := r.cached(id); s != nil {
		return s, nil
	}
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	found, err := r.client.SchemaByID(ctx, int(id))
	if refused, ok := errors.AsType[*sr.ResponseError](err); ok {
		// Only the registry's own code says that there is none: a bare 404 may be a proxy's. It may yet appear, so it is not kept.
		if refused.ErrorCode == sr.ErrSchemaNotFound.Code {
			return &writerSchema{refusal: fatal(deadletter.AvroDecode, "The schema registry has no schema %d", id)}, nil
		}
		return nil, fmt.Errorf("read schema %d from the schema registry: HTTP status %d: %.200s", id, refused.StatusCode, refused.Error())
	}
	if err != nil {
		return nil, fmt.Errorf("read schema %d from the schema registry: %w", id, err)
	}
	if found.Schema == "" {
		return nil, fmt.Errorf("read schema %d from the schema registry: the answer holds no schema", id)
	}

	s := parseSchema(id, found)
	r.mu.Lock()
	defer r.mu.Unlock()
	for other := range r.schemas {
		if len(r.schemas) < maxSchemas {
			break
		}
		delete(r.schemas, other)
	}
	r.schemas[id] = s
	return s, nil
}

func parseSchema(id uint32, found sr.Schema) *writerSchema {
	if found.Type != sr.TypeAvro {
		return &writerSchema{refusal: fatal(deadletter.AvroDecode, "Schema %d is %s, not Avro", id, found.Type)}
	}
	text, err := withoutDefaults(found.Schema)
	var parsed avro.Schema
	if err == nil {
		parsed, err = avro.ParseWithCache(text, "", &avro.SchemaCache{}) // the default cache would mix up the names of two schemas
	}
	if err != nil {
		return &writerSchema{refusal: unclear(nil, deadletter.AvroDecode, fmt.Sprintf("Schema %d cannot be read: %v", id, err))}
	}
	record, ok := parsed.(*avro.RecordSchema)
	if !ok {
		return &writerSchema{refusal: unclear(nil, deadletter.AvroDecode, fmt.Sprintf("Schema %d is not a record", id))}
	}
	return &writerSchema{record: record}
}

// withoutDefaults drops a schema's defaults. Reading needs none, and registries hold many that a strict parser refuses.
func withoutDefaults(schema string) (string, error) {
	var out bytes.Buffer
	lenient := jsontext.AllowDuplicateNames(true)
	dec, enc := jsontext.NewDecoder(strings.NewReader(schema), lenient), jsontext.NewEncoder(&out, lenient)
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return out.String(), nil
		}
		if err != nil {
			return "", err
		}
		if in, read := dec.StackIndex(dec.StackDepth()); in == '{' && read%2 == 1 && token.String() == "default" {
			err = dec.SkipValue()
		} else {
			err = enc.WriteToken(token)
		}
		if err != nil {
			return "", err
		}
	}
}
