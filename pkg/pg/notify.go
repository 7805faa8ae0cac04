package pg

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/worker"
)

const (
	listenCheckInterval = 10 * time.Second
	listenRetryInterval = 500 * time.Millisecond
)

// Notify sends a payload to every replica that listens on the channel, this one included. NOTIFY takes a
// cluster-wide lock at commit, so keep it out of busy transactions.
func (db *DB) Notify(ctx context.Context, channel, payload string) error {
	_, err := db.Exec(ctx, "SELECT pg_notify($1, $2)", db.schema+"_"+channel, payload)
	return err
}

// Listen calls receive with each payload until ctx ends, on a connection of its own. What is sent while that
// connection is down is lost, so a notification may only hasten what a poll would find.
func (db *DB) Listen(ctx context.Context, channel string, receive func(payload string)) {
	for ctx.Err() == nil {
		db.listenUntilCut(ctx, channel, receive)
		worker.Pause(ctx, listenRetryInterval)
	}
}

func (db *DB) listenUntilCut(ctx context.Context, channel string, receive func(string)) {
	conn, err := pgx.ConnectConfig(ctx, db.pool.Config().ConnConfig)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(ctx) }()

	// Repeating LISTEN changes nothing, and finds out a connection that died without a word.
	listen := "LISTEN " + pgx.Identifier{db.schema + "_" + channel}.Sanitize()
	for err == nil {
		turn, cancel := context.WithTimeout(ctx, listenCheckInterval)
		for _, err = conn.Exec(turn, listen); err == nil; {
			notification, waitErr := conn.WaitForNotification(turn)
			if waitErr != nil {
				break
			}
			receive(notification.Payload)
		}
		cancel()
	}
}
