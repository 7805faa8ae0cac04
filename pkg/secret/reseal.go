package secret

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/pg"
)

// Column is a bytea column that holds sealed values. An engine lists all of its own.
type Column struct{ Table, Name string }

func (c Column) sql(format string) string {
	return fmt.Sprintf(format, pgx.Identifier{c.Table}.Sanitize(), pgx.Identifier{c.Name}.Sanitize(), keyIDSize)
}

// Check fails if any stored value needs a key that the keyring lacks.
func (k *Keyring) Check(ctx context.Context, db *pg.DB, columns []Column) error {
	var known [][]byte
	for _, key := range k.keys {
		known = append(known, key.id)
	}
	for _, column := range columns {
		var locked bool
		query := column.sql(`SELECT EXISTS (SELECT FROM %[1]s WHERE substring(%[2]s FOR %[3]d) <> ALL ($1))`)
		if err := db.QueryRow(ctx, query, known).Scan(&locked); err != nil {
			return fmt.Errorf("checking %s.%s: %w", column.Table, column.Name, err)
		}
		if locked {
			return fmt.Errorf("%s.%s holds a value %w; add the earlier key after the new one", column.Table, column.Name, ErrNoKey)
		}
	}
	return nil
}

// Reseal rewrites every value that an older key sealed, and returns how many there were. It is safe beside
// running replicas, and can be run again after an interruption.
func (k *Keyring) Reseal(ctx context.Context, db *pg.DB, columns []Column) (int, error) {
	total := 0
	for _, column := range columns {
		for {
			count, err := k.resealBatch(ctx, db, column)
			if err != nil {
				return total, fmt.Errorf("resealing %s.%s: %w", column.Table, column.Name, err)
			}
			if count == 0 {
				break
			}
			total += count
		}
	}
	return total, nil
}

func (k *Keyring) resealBatch(ctx context.Context, db *pg.DB, column Column) (count int, err error) {
	type stored struct {
		Address string
		Sealed  []byte
	}
	err = db.Tx(ctx, func(ctx context.Context) error {
		rows, err := db.Query(ctx, column.sql(
			`SELECT ctid::text, %[2]s FROM %[1]s WHERE substring(%[2]s FOR %[3]d) <> $1 LIMIT 1000 FOR UPDATE`), k.keys[0].id)
		if err != nil {
			return err
		}
		values, err := pgx.CollectRows(rows, pgx.RowToStructByPos[stored])
		if err != nil {
			return err
		}
		count = len(values)
		update := column.sql(`UPDATE %[1]s SET %[2]s = $1 WHERE ctid = $2::text::tid`)
		for _, value := range values {
			plain, err := k.Open(value.Sealed)
			if err != nil {
				return err
			}
			if _, err := db.Exec(ctx, update, k.Seal(plain), value.Address); err != nil {
				return err
			}
		}
		return nil
	})
	return count, err
}
