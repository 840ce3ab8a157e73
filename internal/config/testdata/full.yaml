# Every kind of setting.
workspace: you
retention: 45d
heartbeat: https://example.com/ping
trusted_proxies: [127.0.0.1, 10.1.2.3/8]
allow_private: "::ffff:192.168.0.0/112"
x-slow: &slow
  timeout: 2m
  concurrency: 2
sources:
  paddle:
    provider: Paddle
    secret: ${TEST_SECRET}
    destinations:
      app:
        url: http://localhost:3000/api/paddle
  github:
    provider: github
    secrets: [0123, 1.10, 1e3, 0x1F, true, "$${literal}", ${TEST_SECRET}]
    max_body: 1MiB
    expect_every: 1d
    destinations:
      ci:
        <<: *slow
        concurrency: 3
        url: https://example.com/${TEST_PATH}
        rate: 600/m
        retry: {max: 1s}
        order: Strict
        stale: flag
        types: push
        headers: {x-token: 007}
        filter: |
          .ref ==
            "main"
alerts:
  - webhook: https://example.com/a
    secret: whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw
  - webhook: https://example.com/b
  - {name: team, slack: "https://example.com/s"}
  - discord: https://example.com/d
  - telegram: {token: "123:abc", chat_id: -1001}
  - email:
      smtp: smtps://u:p@example.com
      from: Weir <weir@example.com>
      to: a@example.com, b@example.com
plans:
  small: {events: 1000, retention: 7d, concurrency: 0}
workspaces:
  acme:
    plan: small
    sources:
      open: {provider: github, verify: false}
