#ifndef TROUPE_PERSISTENCE_POSTGRES_SRC_STATEMENTS_H_
#define TROUPE_PERSISTENCE_POSTGRES_SRC_STATEMENTS_H_

// The SQL of the PostgreSQL store.
//
// Each commit and each claim first locks the one row of troupe.meta, and holds
// it until it is durable and visible. So checks are atomic with writes, and
// offsets, which are drawn under the lock, rise in the order of commits. Each
// is a single statement, so a client that stalls does not keep the lock.

#include <cstdint>

namespace troupe::postgres {

inline constexpr uint64_t kLayout = 1;

// Every statement here wants index lookups, whatever the statistics said when
// it was planned. The server ends work whose client has given up or vanished.
// Setting synchronous_commit to itself shields it from a later reload.
inline constexpr char kSessionSql[] = R"sql(
SET default_transaction_isolation = 'read committed';
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET jit = off;
SET statement_timeout = '5s';
SET tcp_keepalives_idle = 5;
SET tcp_keepalives_interval = 1;
SET tcp_keepalives_count = 5;
SELECT current_setting('fsync'), current_setting('full_page_writes'),
       set_config('synchronous_commit', current_setting('synchronous_commit'),
                  false),
       current_setting('transaction_read_only')
)sql";

inline constexpr char kSchemaSql[] = R"sql(
DO $do$ BEGIN
PERFORM pg_advisory_xact_lock(hashtext('troupe.meta'));
IF EXISTS (SELECT FROM pg_tables
           WHERE schemaname = 'troupe' AND tablename = 'meta') THEN
  RETURN;
END IF;
IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'troupe') THEN
  CREATE SCHEMA troupe;
END IF;

CREATE TABLE troupe.meta (
  one bool PRIMARY KEY DEFAULT true CHECK (one),
  layout int8 NOT NULL, identity bytea NOT NULL, commits int8 NOT NULL,
  upsets int8 NOT NULL DEFAULT 0);
CREATE TABLE troupe.fences (name bytea PRIMARY KEY, epoch int8 NOT NULL);
-- The free space keeps a head's next version on its page, with no index write.
CREATE TABLE troupe.streams (
  number int8 NOT NULL GENERATED ALWAYS AS IDENTITY,
  highest int8 NOT NULL,  -- It may lag behind the events.
  largest int8 NOT NULL,  -- The size of its largest event.
  type bytea, id bytea, PRIMARY KEY (id, type)) WITH (fillfactor = 45);
CREATE TABLE troupe.events (
  stream int8, sequence int8, bytes bytea NOT NULL,
  PRIMARY KEY (stream, sequence));
CREATE TABLE troupe.snapshots (LIKE troupe.events INCLUDING ALL);
CREATE TABLE troupe.entries (
  stream int8, key bytea, bytes bytea NOT NULL, PRIMARY KEY (stream, key));
CREATE TABLE troupe.listing (
  place int8 PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  type bytea NOT NULL, id bytea NOT NULL);
CREATE TABLE troupe.types (type bytea PRIMARY KEY);
CREATE TABLE troupe.tags (
  place int8 GENERATED ALWAYS AS IDENTITY,
  stream int8 NOT NULL, sequence int8 NOT NULL,
  tag bytea, type bytea NOT NULL, id bytea NOT NULL, PRIMARY KEY (tag, place));
CREATE INDEX ON troupe.tags (stream, sequence);

-- Arrays that share a prefix are the columns of one list: sequels' events,
-- fences, writes, their events, and changes. -1 stands for no value. Gives
-- whether each fence holds, and for each write the number of its stream, or 0
-- if it was refused. A wrong mark or count of upsets gives no `now_upsets`, and
-- a sequel whose place is taken violates the key of troupe.events.
CREATE FUNCTION troupe.commit_writes(
    seen_identity bytea, seen_commits int8, seen_upsets int8,
    s_stream int8[], s_sequence int8[], s_bytes bytea[],
    f_name bytea[], f_epoch int8[],
    w_type bytea[], w_id bytea[], w_fence int8[], w_expected int8[],
    w_count int8[], w_largest int8[],
    e_write int8[], e_sequence int8[], e_bytes bytea[],
    c_kind int8[], c_write int8[], c_sequence int8[], c_key bytea[],
    c_bytes bytea[],
    OUT now_identity bytea, OUT now_commits int8, OUT now_upsets int8,
    OUT holds int8[], OUT numbers int8[])
LANGUAGE plpgsql AS $commit$
DECLARE
  applied record;
BEGIN
  UPDATE troupe.meta SET commits = commits + 1
  WHERE (seen_identity = '' OR identity = seen_identity
                               AND commits >= seen_commits)
    AND seen_upsets IN (upsets, -1)
  RETURNING identity, commits, upsets
  INTO now_identity, now_commits, now_upsets;
  IF NOT FOUND THEN
    SELECT identity, commits INTO now_identity, now_commits FROM troupe.meta;
    RETURN;
  END IF;

  IF cardinality(s_stream) > 0 THEN
    INSERT INTO troupe.events
    SELECT unnest(s_stream), unnest(s_sequence), unnest(s_bytes);
  END IF;
  IF cardinality(w_id) = 0 THEN RETURN; END IF;

  IF cardinality(f_name) > 0 THEN
    holds := ARRAY(
      SELECT coalesce((SELECT (epoch = f.epoch)::int FROM troupe.fences
                       WHERE name = f.name), 0)
      FROM unnest(f_name, f_epoch) f(name, epoch));
  END IF;

  IF 0 >= ANY (w_expected) THEN
    INSERT INTO troupe.streams (highest, largest, type, id)
    SELECT 0, 0, w.type, w.id
    FROM unnest(w_type, w_id) WITH ORDINALITY w(type, id, i)
    WHERE w_expected[i] <= 0 AND coalesce(holds[w_fence[i]], 1) = 1
    ON CONFLICT DO NOTHING;
  END IF;

  numbers := array_fill(0, ARRAY[cardinality(w_id)]);
  FOR applied IN
    UPDATE troupe.streams s
    SET highest = w.highest + w_count[i],
        largest = greatest(largest, w_largest[i])
    FROM (SELECT i, head.ctid place, greatest(head.highest, (
            SELECT max(sequence) FROM troupe.events WHERE stream = number))
          FROM (SELECT unnest(w_type), unnest(w_id),
                       generate_series(1, cardinality(w_id))) w(type, id, i)
          JOIN troupe.streams head USING (id, type)
          OFFSET 0) w(i, place, highest)
    WHERE s.ctid = w.place AND w_expected[i] IN (w.highest, -1)
      AND coalesce(holds[w_fence[i]], 1) = 1
    RETURNING i, number
  LOOP
    numbers[applied.i] := applied.number;
  END LOOP;

  INSERT INTO troupe.events
  SELECT numbers[write], sequence, bytes
  FROM (SELECT unnest(e_write), unnest(e_sequence), unnest(e_bytes))
       e(write, sequence, bytes)
  WHERE numbers[write] > 0;

  IF 0 = ANY (w_expected) THEN
    WITH listed AS (
      INSERT INTO troupe.listing (type, id)
      SELECT type, id FROM unnest(w_type, w_id) WITH ORDINALITY w(type, id, i)
      WHERE numbers[i] > 0 AND w_expected[i] = 0 AND w_count[i] > 0
      RETURNING type)
    INSERT INTO troupe.types SELECT DISTINCT type FROM listed
    ON CONFLICT DO NOTHING;
  END IF;

  IF cardinality(c_kind) = 0 THEN RETURN; END IF;
  -- No stream has the number 0, so a refused write deletes nothing.
  IF 1 = ANY (c_kind) THEN
    INSERT INTO troupe.tags (stream, sequence, tag, type, id)
    SELECT numbers[write], sequence, key, w_type[write], w_id[write]
    FROM unnest(c_kind, c_write, c_sequence, c_key)
         c(kind, write, sequence, key)
    WHERE kind = 1 AND numbers[write] > 0;
  END IF;
  IF 2 = ANY (c_kind) THEN
    INSERT INTO troupe.snapshots
    SELECT numbers[write], sequence, bytes
    FROM unnest(c_kind, c_write, c_sequence, c_bytes)
         c(kind, write, sequence, bytes)
    WHERE kind = 2 AND numbers[write] > 0
    ON CONFLICT (stream, sequence) DO UPDATE SET bytes = excluded.bytes;
  END IF;
  IF 3 = ANY (c_kind) THEN
    UPDATE troupe.meta SET upsets = upsets + 1 RETURNING upsets INTO now_upsets;
    DELETE FROM troupe.events
    USING unnest(c_kind, c_write, c_sequence) c(kind, write, through)
    WHERE kind = 3 AND stream = numbers[write] AND sequence <= through;
    DELETE FROM troupe.tags
    USING unnest(c_kind, c_write, c_sequence) c(kind, write, through)
    WHERE kind = 3 AND stream = numbers[write] AND sequence <= through;
  END IF;
  IF 4 = ANY (c_kind) THEN
    DELETE FROM troupe.snapshots
    USING unnest(c_kind, c_write, c_sequence) c(kind, write, through)
    WHERE kind = 4 AND stream = numbers[write] AND sequence <= through;
  END IF;
  IF 5 = ANY (c_kind) THEN
    INSERT INTO troupe.entries
    SELECT numbers[write], key, bytes
    FROM unnest(c_kind, c_write, c_key, c_bytes) c(kind, write, key, bytes)
    WHERE kind = 5 AND numbers[write] > 0
    ON CONFLICT (stream, key) DO UPDATE SET bytes = excluded.bytes;
  END IF;
  IF 6 = ANY (c_kind) THEN
    DELETE FROM troupe.entries
    USING unnest(c_kind, c_write, c_key) c(kind, write, doomed)
    WHERE kind = 6 AND stream = numbers[write] AND key = doomed;
  END IF;
END $commit$;
END $do$
)sql";

inline constexpr char kBeginSql[] = R"sql(
INSERT INTO troupe.meta (layout, identity, commits) VALUES ($1, $2, 0)
ON CONFLICT DO NOTHING
)sql";

inline constexpr char kMarkSql[] =
    "SELECT identity, commits, layout FROM troupe.meta";

inline constexpr char kClaimSql[] = R"sql(
WITH turn AS (UPDATE troupe.meta SET upsets = upsets + 1 RETURNING 1)
INSERT INTO troupe.fences SELECT name, 1 FROM turn, unnest($1::bytea[]) name
ON CONFLICT (name) DO UPDATE SET epoch = fences.epoch + 1
RETURNING name, epoch
)sql";

inline constexpr char kCommitSql[] = R"sql(
SELECT * FROM troupe.commit_writes($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11,
    $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)
)sql";

// One statement, and so one moment. $8 is the bytes that a read may get. Events
// are numbered on from the first, so any after a gap fail their checksums.
inline constexpr char kReadSql[] = R"sql(
SELECT (SELECT identity FROM troupe.meta), (SELECT commits FROM troupe.meta),
       r.i, greatest(s.highest, (SELECT max(sequence) FROM troupe.events
                                 WHERE stream = s.number)),
       snapshot.sequence, snapshot.bytes,
       events.first, events.bytes, entries.keys, entries.bytes
FROM unnest($1::bytea[], $2::bytea[], $3::int8[], $4::int8[], $5::int8[],
            $6::bytea[], $7::int8[]) WITH ORDINALITY
     r(type, id, through, after, max_events, first_key, max_entries, i)
LEFT JOIN troupe.streams s ON s.id = r.id AND s.type = r.type
LEFT JOIN LATERAL (
  SELECT sequence, bytes FROM troupe.snapshots
  WHERE r.through > 0 AND stream = s.number AND sequence <= r.through
  ORDER BY sequence DESC LIMIT 1) snapshot ON true,
LATERAL (
  SELECT min(sequence) AS first, array_agg(bytes) bytes FROM (
    SELECT sequence, bytes FROM troupe.events
    WHERE stream = s.number AND sequence > greatest(r.after, snapshot.sequence)
    ORDER BY sequence
    LIMIT least(r.max_events, $8::int8 / greatest(s.largest, 1024) + 1)
  ) page) events,
LATERAL (
  SELECT array_agg(key) keys, array_agg(bytes) bytes FROM (
    SELECT key, bytes, sum(octet_length(bytes)) OVER (
      ORDER BY key ROWS UNBOUNDED PRECEDING) - octet_length(bytes) earlier
    FROM troupe.entries WHERE stream = s.number AND key >= r.first_key
    ORDER BY key LIMIT r.max_entries) page
  WHERE earlier <= $8) entries
)sql";

inline constexpr char kStreamsSql[] = R"sql(
SELECT place, type, id FROM troupe.listing WHERE place > $1
ORDER BY place LIMIT $2
)sql";

// The outer join lets an event that has vanished show as a damaged one.
inline constexpr char kTagSql[] = R"sql(
SELECT place, type, id, sequence, bytes FROM (
  SELECT *, sum(octet_length(bytes)) OVER (ORDER BY place
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) earlier
  FROM (SELECT * FROM troupe.tags WHERE tag = $1 AND place > $2
        ORDER BY place LIMIT $3) tags
  LEFT JOIN troupe.events USING (stream, sequence)) page
WHERE coalesce(earlier, 0) <= $4::int8 ORDER BY place
)sql";

inline constexpr char kTypesSql[] =
    "SELECT type FROM troupe.types ORDER BY type";

}  // namespace troupe::postgres

#endif  // TROUPE_PERSISTENCE_POSTGRES_SRC_STATEMENTS_H_
