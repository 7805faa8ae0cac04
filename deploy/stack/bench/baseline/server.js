// The hub's yardstick: get, list and create on Express, pg and Zod, over the hub's own tables. It runs
// two processes with prepared statements, remembers tenants and stages for good, and has no request
// log, ETag, rate limit or configuration lock.
import cluster from 'node:cluster';
import { createHash, randomUUID } from 'node:crypto';
import express from 'express';
import { ZodError } from 'zod';
import { cards } from './cards.js';
import { query } from './db.js';

const tenants = new Map();

async function loadTenant(key) {
  const [tenant] = await query(
    'tenant',
    `SELECT id, slug, EXISTS (SELECT FROM outbox_links WHERE tenant_id = id) AS linked
     FROM tenants WHERE key_hash = $1 AND status = 'active'`,
    [createHash('sha256').update(key).digest()],
  );
  if (!tenant) return undefined;
  const stages = await query(
    'stages',
    `SELECT s.id, s.pipeline_id, s.name, s.phase, s.outcome, p.kind
     FROM stages s JOIN pipelines p ON p.tenant_id = s.tenant_id AND p.id = s.pipeline_id
     WHERE s.tenant_id = $1 ORDER BY s.position`,
    [tenant.id],
  );
  tenant.stages = new Map(stages.map((stage) => [stage.id, stage]));
  tenants.set(key, tenant);
  return tenant;
}

async function authenticate(req, res, next) {
  const key = req.get('x-engine-key') ?? '';
  const tenant = tenants.get(key) ?? (await loadTenant(key));
  if (tenant?.slug !== req.params.tenant) return res.status(401).json({ code: 'unauthorized' });
  res.locals.tenant = tenant;
  res.locals.requestId = req.get('x-request-id') ?? randomUUID();
  res.setHeader('X-Request-Id', res.locals.requestId);
  next();
}

if (cluster.isPrimary) {
  cluster.fork();
  cluster.fork();
  cluster.on('exit', () => process.exit(1));
  process.on('SIGTERM', () => process.exit(0)); // The workers end with their primary.
} else {
  express()
    .disable('etag')
    .disable('x-powered-by')
    .get('/health', (req, res) => res.json({ status: 'ok' }))
    .use('/:tenant/cards', authenticate, cards)
    .use((error, req, res, next) => res.status(error instanceof ZodError ? 400 : 500).json({ error: error.message }))
    .listen(process.env.PORT, process.env.HOST);
}
