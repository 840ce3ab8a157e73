# Weir's settings. Every key is in docs/configuration.md. Sources can also be made in the dashboard.

# A source's inbound URL is /WORKSPACE/SOURCE.
workspace: default

# Caddy, in compose.cluster.yaml.
trusted_proxies: [172.29.74.2]

# sources:
#   paddle:
#     provider: paddle
#     secret: ${PADDLE_SECRET}  # from .env
#     destinations:
#       app:
#         url: http://host.docker.internal:3000/api/paddle
