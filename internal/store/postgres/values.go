package postgres

import (
	"database/sql/driver"
	"strings"
)

// storable gives arguments the plain types that database/sql would, so that an
// id with a String method stays a number. Lists pass as they are.
func storable(args []any) []any {
	plain := make([]any, len(args))
	for i, arg := range args {
		plain[i] = arg
		if _, isList := arg.([]int64); isList {
			continue
		}
		if value, err := driver.DefaultParameterConverter.ConvertValue(arg); err == nil {
			plain[i] = value
		}
		if s, ok := plain[i].(string); ok {
			plain[i] = text(s)
		}
	}
	return plain
}

// text replaces what PostgreSQL's text cannot hold: NUL, and bytes that are not UTF-8.
func text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

func appendIDs[ID ~int64](list []int64, ids []ID) []int64 {
	for _, id := range ids {
		list = append(list, int64(id))
	}
	return list
}

// column returns one field of every row, as an argument for unnest.
func column[Row, Field any](rows []Row, field func(Row) Field) []Field {
	values := make([]Field, len(rows))
	for i, row := range rows {
		values[i] = field(row)
	}
	return values
}
