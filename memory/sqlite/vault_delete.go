package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/preface/preface/memory"
)

// expireBatch is how many episodes expire in one transaction. Other writes get a turn in between.
const expireBatch = 5000

// DeleteProfile implements [memory.Vault].
func (v *Vault) DeleteProfile(ctx context.Context, u memory.User, key string) (bool, error) {
	return v.deleteFrom(ctx, "facts", u, key)
}

// DeleteEpisode implements [memory.Vault].
func (v *Vault) DeleteEpisode(ctx context.Context, u memory.User, id string) (bool, error) {
	return v.deleteFrom(ctx, "episodes", u, id)
}

func (v *Vault) deleteFrom(ctx context.Context, table string, u memory.User, name string) (found bool, err error) {
	err = transact(ctx, v.writer, func(tx *sql.Tx) error {
		n, err := affected(tx.Exec(`DELETE FROM `+table+` WHERE user = (SELECT user FROM users WHERE owner = ?) AND hash = ?`,
			ownerOf(u), memory.Fingerprint(name)))
		if found = n > 0; found {
			_, err = tx.Exec(`UPDATE users SET epoch = epoch + 1 WHERE owner = ?`, ownerOf(u))
		}
		return err
	})
	if err != nil {
		return false, v.explain(ctx, "delete from", err)
	}
	// Even if nothing was found, as this may repeat a delete that was cut short.
	return found, v.explain(ctx, "wipe", v.wipe(ctx))
}

// Forget implements [memory.Vault].
func (v *Vault) Forget(ctx context.Context, u memory.User) error {
	err := v.write(ctx, u, memory.AnyEpoch, func(tx *sql.Tx, user, _ int64) error {
		_, err := tx.Exec(`
			DELETE FROM facts WHERE user = ?1;
			DELETE FROM episodes WHERE user = ?1;
			UPDATE users SET epoch = epoch + 1, seq = 0, tenant = NULL, name = NULL WHERE user = ?1`, user)
		return err
	})
	if err != nil {
		return err
	}
	return v.explain(ctx, "wipe", v.wipe(ctx))
}

// Expire implements [memory.Vault].
func (v *Vault) Expire(ctx context.Context, before time.Time) ([]memory.User, error) {
	const batch = `FROM episodes WHERE dated < ?1 ORDER BY dated, episode LIMIT ?2`
	scan := collect(func(rows *sql.Rows, u *memory.User) error { return rows.Scan(&u.Tenant, &u.ID) })
	all := map[memory.User]bool{}
	var err error
	for deleted := int64(expireBatch); err == nil && deleted == expireBatch; {
		var users []memory.User
		err = transact(ctx, v.writer, func(tx *sql.Tx) (err error) {
			users, err = scan(tx.Query(`UPDATE users SET epoch = epoch + 1 WHERE user IN (SELECT user `+batch+`) RETURNING tenant, name`,
				before.Unix(), expireBatch))
			if err == nil {
				deleted, err = affected(tx.Exec(`DELETE FROM episodes WHERE episode IN (SELECT episode `+batch+`)`, before.Unix(), expireBatch))
			}
			return err
		})
		for _, u := range users {
			all[u] = true
		}
	}
	if len(all) > 0 {
		err = errors.Join(err, v.wipe(ctx))
	}
	return slices.Collect(maps.Keys(all)), v.explain(ctx, "delete from", err)
}
