-- The types that the platform's own engines publish. Their schemas allow further fields.

INSERT INTO event_types (type, version, content, subject, description, schema)
SELECT 'hub.' || entity || '.' || verb, 1, false, '<entityType>:<entityId>',
       'In the hub: ' || entity || ' ' || verb || '.',
       '{"type":"object","required":["entityType","entityId"],"properties":{"entityType":{"type":"string"},"entityId":{"type":"string"}}}'
FROM unnest(ARRAY['card', 'entry', 'contact', 'company', 'appointment', 'card-link']) AS entity,
     unnest(ARRAY['created', 'updated', 'moved', 'deleted', 'completed', 'cancelled', 'no-show']) AS verb;

INSERT INTO event_types (type, version, content, subject, description, schema) VALUES
    ('whatsapp.message.received', 1, true, 'contact:<numberId>:<waId>', 'A message arrived, with its text or caption.', '{"type":"object"}'),
    ('whatsapp.message.status', 1, false, 'contact:<numberId>:<waId>', 'The status of a sent message changed.', '{"type":"object"}'),
    ('whatsapp.metadata.updated', 1, false, '<entityType>:<entityId>', 'The metadata of an entity changed.', '{"type":"object"}');
