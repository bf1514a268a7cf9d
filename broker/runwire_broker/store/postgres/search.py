"""The search index in PostgreSQL, which triggers keep in step with the `words/` records.

It is a table of its own. An index on the records' values would end the HOT updates of all other records.
"""

from runwire_actors.records.words import TIME_CHARS
from runwire_broker.store.sql import is_words_record

TABLES = f"""
CREATE TABLE runwire.texts (
    space text COLLATE "C", owner text COLLATE "C", key text COLLATE "C",
    time text COLLATE "C" NOT NULL, terms tsvector NOT NULL,
    PRIMARY KEY (space, owner, key)
);
-- Every search reads the whole pending list, and a commit waits while it is merged. So it is kept short.
CREATE INDEX terms ON runwire.texts USING gin (terms) WITH (gin_pending_list_limit = 64);

CREATE FUNCTION runwire.index_text() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        DELETE FROM runwire.texts WHERE space = old.space AND owner = old.owner AND key = old.key;
    END IF;
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO runwire.texts VALUES (
            new.space, new.owner, new.key, encode(substr(new.value, 1, {TIME_CHARS}), 'escape'),
            array_to_tsvector(string_to_array(encode(substr(new.value, {TIME_CHARS + 2}), 'escape'), ' '))
        );
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER words_put AFTER INSERT OR UPDATE ON runwire.records
FOR EACH ROW WHEN ({is_words_record("new")}) EXECUTE FUNCTION runwire.index_text();
CREATE TRIGGER words_erased AFTER DELETE ON runwire.records
FOR EACH ROW WHEN ({is_words_record("old")}) EXECUTE FUNCTION runwire.index_text();
"""
"""A part of the migration to format 2."""

CANDIDATES = """
SELECT candidate FROM (  -- OFFSET keeps the planner from walking all the space's texts by the primary key
    SELECT space, owner, time || '|' || owner || '|' || key AS candidate FROM runwire.texts
    WHERE terms @@ %(terms)s::tsquery OFFSET 0
) AS found
WHERE space = %(space)s AND candidate < %(before)s
    AND (cardinality(%(owners)s::text[]) = 0 OR owner IN (SELECT unnest(%(owners)s::text[])))
ORDER BY candidate DESC LIMIT %(limit)s::bigint"""
