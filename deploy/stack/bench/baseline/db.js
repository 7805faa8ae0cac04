import pg from 'pg';

// Rewriting a time's text is much cheaper than pg's own way, which goes through a Date.
const { builtins, setTypeParser } = pg.types;
setTypeParser(builtins.TIMESTAMPTZ, (text) => `${text.slice(0, 10)}T${text.slice(11, -3)}Z`);
setTypeParser(builtins.DATE, (text) => text);
setTypeParser(builtins.NUMERIC, Number);

const pool = new pg.Pool({
  connectionString: process.env.DATABASE_URL,
  options: '-c search_path=hub -c timezone=UTC -c jit=off -c random_page_cost=1.1', // As the hub's.
  max: 8, // In each of two processes, which makes the hub's 16.
});

// query runs a prepared statement.
export async function query(name, text, values, client = pool) {
  return (await client.query({ name, text, values })).rows;
}

function insert(table, row, firstParameter) {
  const columns = Object.keys(row);
  return `INSERT INTO ${table} (${columns}) VALUES (${columns.map((_, i) => `$${firstParameter + i}`)})`;
}

const texts = new Map();

function remembered(name, build) {
  if (!texts.has(name)) texts.set(name, build());
  return texts.get(name);
}

// insertInTransaction adds one row to each table, the usual way: a statement at a time.
export async function insertInTransaction(rows) {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    for (const [table, row] of Object.entries(rows)) {
      await query(table, remembered(table, () => insert(table, row, 1)), Object.values(row), client);
    }
    await client.query('COMMIT');
  } catch (error) {
    await client.query('ROLLBACK');
    throw error;
  } finally {
    client.release();
  }
}

// insertInOneStatement adds the same rows in a single round trip, which is the best that pg can do.
export async function insertInOneStatement(rows) {
  const name = Object.keys(rows).join();
  const text = remembered(name, () => {
    let next = 1;
    const steps = Object.entries(rows).map(([table, row]) => {
      const step = `new_${table} AS (${insert(table, row, next)})`;
      next += Object.keys(row).length;
      return step;
    });
    return `WITH ${steps} SELECT`;
  });
  await query(name, text, Object.values(rows).flatMap(Object.values));
}
