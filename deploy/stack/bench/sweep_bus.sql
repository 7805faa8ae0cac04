-- Gives the tenant $1 a history of $2 events, one a second until $3, with uneven types and subjects.
-- One in a hundred happened up to a week before it was published.
CREATE TEMPORARY TABLE seeded AS
WITH numbered AS (
    SELECT n, (SELECT nextval('event_positions')) + n AS position, n * 7919 % 10000 AS draw,
           'card:' || floor(power($2 / 4.0::float8, n * 104729 % 1000003 / 1000003::float8)) AS subject,
           $3::timestamptz - make_interval(secs => $2 - n + CASE WHEN n % 100 = 50 THEN n * 31 % 604800 ELSE 0 END) AS time
    FROM generate_series(1, $2::bigint) AS n
)
SELECT (SELECT id FROM tenants WHERE slug = $1) AS tenant_id, n, position, subject, time,
       CASE WHEN draw < 5500 THEN 'hub.card.moved' WHEN draw < 8000 THEN 'hub.card.updated'
            WHEN draw < 9200 THEN 'hub.entry.created' WHEN draw < 9700 THEN 'whatsapp.message.received'
            WHEN draw < 9899 THEN 'hub.contact.updated' WHEN draw < 9999 THEN 'hub.appointment.completed'
            ELSE 'hub.company.deleted' END AS type
FROM numbered;

SELECT setval('event_positions', (SELECT max(position) FROM seeded));

-- The hex digits of n are also digits of a ULID, where each stands for five bits instead of four.
INSERT INTO events (tenant_id, position, id, time, received_at, type, subject, request_id, envelope)
SELECT tenant_id, position,
       lpad(to_hex((n & 15) + (n >> 4 & 15 << 5) + (n >> 8 & 15 << 10) + (n >> 12 & 15 << 15)
           + (n >> 16 & 15 << 20) + (n >> 20 & 15 << 25) + (n >> 24 & 15 << 30)), 32, '0')::uuid,
       time, now(), type, subject, 'seed-' || n,
       convert_to(format('{"id":"%s","tenant":"%s","type":"%s","version":1,"time":"%s","source":"%s","subject":"%s",'
              '"actor":"panel:ana@example.com","requestId":"seed-%s","data":{"entityType":"card","entityId":"%s"}}',
              lpad(upper(to_hex(n)), 26, '0'), $1::text, type, to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'),
              split_part(type, '.', 1), subject, n, md5(subject)), 'UTF8')
FROM seeded;

INSERT INTO finished (tenant_id, subscription_id, position, run, created_at, finished_at, attempts, duration_ms, last_status, dead)
SELECT e.tenant_id, s.id, position, 0, time, now(), CASE WHEN dead THEN 6 ELSE 1 END, 1, CASE WHEN dead THEN 500 ELSE 204 END, dead
FROM seeded e JOIN subscriptions s USING (tenant_id), LATERAL (SELECT s.consumer = 'failing' AS dead) outcome
WHERE s.consumer = 'agents' OR dead AND type LIKE 'hub.appointment.%';

INSERT INTO queue (tenant_id, subscription_id, position, created_at, queued_at)
SELECT e.tenant_id, s.id, position, time, now()
FROM seeded e JOIN subscriptions s USING (tenant_id)
WHERE s.consumer = 'paused' AND type LIKE 'hub.contact.%'
