module github.com/weirhq/weir/test/official

go 1.26.0

replace github.com/weirhq/weir => ../..

require (
	github.com/google/go-github/v93 v93.0.0
	github.com/standard-webhooks/standard-webhooks/libraries v1.3.0
	github.com/stripe/stripe-go/v85 v85.0.0
	github.com/weirhq/weir v0.0.0
)

require (
	github.com/dustin/go-humanize v1.1.0 // indirect
	github.com/google/go-querystring v1.2.0 // indirect
	github.com/tidwall/gjson v1.21.2 // indirect
	github.com/tidwall/match v1.2.0 // indirect
	github.com/tidwall/pretty v1.3.1 // indirect
	github.com/tidwall/sjson v1.2.12 // indirect
	github.com/xhit/go-str2duration/v2 v2.2.0 // indirect
)
