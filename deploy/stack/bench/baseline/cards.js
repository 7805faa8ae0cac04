import express from 'express';
import { monotonicFactory } from 'ulid';
import { v7 as newId } from 'uuid';
import { z } from 'zod';
import { insertInOneStatement, insertInTransaction, query } from './db.js';

const newEventId = monotonicFactory(Math.random);

const blank = Object.fromEntries(
  `id pipeline_id stage_id stage_entered_at title contact_id owner_id company_id tags notes amount currency start_date
   due_date priority source qualification lost_reason interest assigned_at last_contact_at temperature
   expected_close_date lost_reason_code fields created_by updated_by created_at updated_at`
    .split(/\s+/)
    .map((column) => [column, null]),
);
const stamps = new Set(['id', 'created_at', 'updated_at', 'created_by', 'updated_by']);
const select = `SELECT ${Object.keys(blank)} FROM cards WHERE tenant_id = $1`;

const Id = z.uuid();
const Page = z.strictObject({
  limit: z.coerce.number().int().min(1).max(500).default(100),
  cursor: z.guid().default('ffffffff-ffff-ffff-ffff-ffffffffffff'),
});
const NewDeal = z.strictObject({
  pipeline_id: Id,
  stage_id: Id.optional(),
  title: z.string().trim().min(1).max(1000),
  contact_id: Id,
  owner_id: Id.optional(),
  tags: z.array(z.string().max(100)).max(100).default([]),
  notes: z.string().max(100_000).optional(),
  amount: z.number().optional(),
  currency: z.string().length(3).toUpperCase().optional(),
  source: z.enum(['whatsapp', 'instagram', 'web', 'manual', 'referido']).optional(),
  temperature: z.enum(['frio', 'tibio', 'caliente']).optional(),
  expected_close_date: z.iso.date().optional(),
  fields: z.strictObject({ barrio: z.string().optional(), ambientes: z.number().optional() }).default({}),
});

function place(card, tenant) {
  const stage = tenant.stages.get(card.stage_id);
  card.kind = stage.kind;
  card.stage_name = stage.name;
  card.phase = stage.phase;
  card.outcome = stage.outcome;
  return card;
}

async function get(req, res) {
  const { tenant } = res.locals;
  const [card] = await query('get', `${select} AND id = $2`, [tenant.id, Id.parse(req.params.id)]);
  if (!card) return res.status(404).json({ code: 'not_found' });
  res.json(place(card, tenant));
}

async function list(req, res) {
  const { tenant } = res.locals;
  const { limit, cursor } = Page.parse(req.query);
  const page = await query('list', `${select} AND id < $2 ORDER BY id DESC LIMIT $3`, [tenant.id, cursor, limit + 1]);
  if (page.splice(limit).length > 0) res.setHeader('X-Next-Cursor', page.at(-1).id);
  res.json(page.map((card) => place(card, tenant)));
}

const create = (insertRows) => async (req, res) => {
  const { tenant, requestId } = res.locals;
  const input = NewDeal.parse(req.body);
  const stage = tenant.stages.get(input.stage_id) ?? [...tenant.stages.values()].find((s) => s.pipeline_id === input.pipeline_id);
  const [contact] = await query('contact', 'SELECT company_id FROM contacts WHERE tenant_id = $1 AND id = $2', [tenant.id, input.contact_id]);
  if (!contact || stage?.pipeline_id !== input.pipeline_id) return res.status(400).json({ code: 'validation_error' });

  const now = new Date().toISOString();
  const actor = req.get('x-actor') ?? null;
  const card = {
    ...blank, ...input, id: newId(), stage_id: stage.id, stage_entered_at: now, company_id: contact.company_id,
    assigned_at: input.owner_id ? now : null, created_by: actor, updated_by: actor, created_at: now, updated_at: now,
  };
  const diff = {};
  for (const column in card) {
    if (card[column] !== null && !stamps.has(column)) diff[column] = { from: null, to: card[column] };
  }
  const tenant_id = tenant.id;
  const rows = {
    cards: { ...card, tenant_id, search: card.title.normalize('NFKD').replace(/\p{Mn}/gu, '').toLowerCase() },
    card_stage_transitions: {
      tenant_id, id: newId(), card_id: card.id, pipeline_id: card.pipeline_id, stage_id: stage.id,
      stage_name: stage.name, phase: stage.phase, actor, entered_at: now,
    },
    changes: {
      tenant_id, id: newId(), entity: 'card', entity_id: card.id, action: 'create', diff,
      actor: actor ?? 'unknown:', request_id: requestId, created_at: now,
    },
  };
  if (tenant.linked) {
    const envelope = JSON.stringify({
      id: newEventId(), type: 'hub.card.created', version: 1, time: now, subject: `card:${card.id}`,
      actor: actor ?? 'unknown:', requestId, data: { entityType: 'card', entityId: card.id },
    });
    rows.outbox_events = { tenant_id, envelope, created_at: now };
  }
  await insertRows(rows);
  res.status(201).json(place(card, tenant));
};

export const cards = express
  .Router()
  .get('/', list)
  .get('/:id', get)
  .post('/', express.json({ limit: '5mb' }), create(process.env.ONE_STATEMENT ? insertInOneStatement : insertInTransaction));
