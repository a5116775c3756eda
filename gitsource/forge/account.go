package forge

import "sync/atomic"

// account remembers whose a token is, which never changes.
type account struct{ id atomic.Int64 }

func (a *account) identity(ask func() (id int64, err error)) (func(User) bool, error) {
	if a.id.Load() == 0 {
		id, err := ask()
		if err != nil {
			return nil, err
		}
		a.id.Store(id)
	}
	return func(user User) bool { return user.ID > 0 && user.ID == a.id.Load() }, nil
}
