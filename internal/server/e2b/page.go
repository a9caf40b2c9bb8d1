package e2b

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"paddock.dev/paddock/internal/server/e2b/api"
)

const (
	nextTokenHeader = "X-Next-Token"
	defaultPageSize = 100
	maxPageSize     = 1000
)

// position orders the entries of a list. A page begins after one, so what comes and goes between
// two pages makes no other entry appear twice or be missed.
type position struct {
	nanos int64
	name  string
}

type entry[T any] struct {
	position
	value T
}

// paging says which page of a list is wanted.
type paging struct {
	size int
	// sign is 1 for the oldest first, and -1 for the newest.
	sign  int
	after *position
}

func readPaging(query url.Values) (paging, error) {
	var p paging
	var err error
	if p.size, err = strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultPageSize))); err != nil || p.size < 1 || p.size > maxPageSize {
		return p, api.Errorf(http.StatusBadRequest, "limit must be from 1 to %d", maxPageSize)
	}
	if p.sign = map[string]int{"": -1, "desc": -1, "asc": 1}[query.Get("order")]; p.sign == 0 {
		return p, api.Errorf(http.StatusBadRequest, "order must be asc or desc")
	}
	if token := query.Get("nextToken"); token != "" {
		p.after = &position{}
		text, err := base64.RawURLEncoding.DecodeString(token)
		if err == nil {
			_, err = fmt.Sscan(string(text), &p.after.nanos, &p.after.name)
		}
		if err != nil {
			return p, api.Errorf(http.StatusBadRequest, "nextToken is not one that a list has given")
		}
	}
	return p, nil
}

func (p paging) compare(a, b position) int {
	return p.sign * cmp.Or(cmp.Compare(a.nanos, b.nanos), strings.Compare(a.name, b.name))
}

// page returns the wanted page of the entries that view keeps, and the token of the next, if there
// is one. It views no more entries than it must.
func page[T, V any](p paging, entries []entry[T], view func(T) (V, bool)) (views []V, next string) {
	if p.after != nil {
		entries = slices.DeleteFunc(entries, func(e entry[T]) bool { return p.compare(e.position, *p.after) <= 0 })
	}
	slices.SortFunc(entries, func(a, b entry[T]) int { return p.compare(a.position, b.position) })
	views = []V{}
	var last position
	for _, e := range entries {
		v, keep := view(e.value)
		if keep && len(views) == p.size {
			return views, base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", last.nanos, last.name))
		} else if keep {
			views, last = append(views, v), e.position
		}
	}
	return views, ""
}

func writePage(w http.ResponseWriter, views any, next string) error {
	if next != "" {
		w.Header().Set(nextTokenHeader, next)
	}
	return api.WriteJSON(w, http.StatusOK, views)
}
