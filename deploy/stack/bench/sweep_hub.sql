-- Adds $2 copies of the directory, the cards and their history to the tenant $1, each a day older
-- than the last, with its own ids and its own unique texts.
SET session_replication_role = replica; -- The copies' references are right by construction, so no foreign key is checked.

-- An id begins with its creation time in milliseconds.
CREATE FUNCTION pg_temp.older(id uuid, days integer) RETURNS uuid LANGUAGE sql IMMUTABLE
RETURN encode(overlay(uuid_send(id) PLACING substr(int8send(
    ('x' || encode(substr(uuid_send(id), 1, 6), 'hex'))::bit(48)::bigint - days * 86400000::bigint), 3) FROM 1), 'hex')::uuid;

CREATE PROCEDURE pg_temp.multiply(slug text, copies integer, tables text[]) LANGUAGE plpgsql AS $copy$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY tables LOOP
        EXECUTE (
            SELECT format('INSERT INTO %1$I SELECT %2$s FROM generate_series(%3$s, 1, -1) AS day, %1$I WHERE tenant_id = %4$L ORDER BY day DESC, 2',
                name, string_agg(format(CASE
                    WHEN column_name IN ('tenant_id', 'pipeline_id', 'stage_id', 'owner_id', 'subscription_id', 'finished_at') THEN '%I'
                    WHEN data_type = 'uuid' THEN 'pg_temp.older(%I, day)'
                    WHEN data_type = 'timestamp with time zone' THEN '%I - make_interval(days => day)'
                    WHEN column_name IN ('title', 'search', 'phone_key', 'email_key', 'external_id') THEN '%I || '' '' || day'
                    ELSE '%I' END, column_name), ', ' ORDER BY ordinal_position),
                copies, (SELECT id FROM tenants WHERE tenants.slug = multiply.slug))
            FROM information_schema.columns WHERE table_schema = 'hub' AND table_name = name);
    END LOOP;
END
$copy$;

INSERT INTO webhook_deliveries (tenant_id, subscription_id, id, event_id, type, entity_id, request_id, status, attempts, last_status, finished_at, created_at)
SELECT tenant_id, s.id, c.id, c.id, 'card.created', c.id, 'seed', 'delivered', 1, 204, now(), c.created_at
FROM cards c JOIN subscriptions s USING (tenant_id);

CALL pg_temp.multiply($1, $2, '{companies, contacts, identity_owners, cards, card_stage_transitions, card_links, entries, appointments, changes, webhook_deliveries}')
