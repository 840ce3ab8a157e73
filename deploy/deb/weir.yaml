# Weir's settings. After a change: systemctl reload weir
# Every key is in /usr/share/doc/weir/docs/configuration.md. Sources can also be made in the dashboard.

# A source's inbound URL is /WORKSPACE/SOURCE.
workspace: default

# sources:
#   paddle:
#     provider: paddle
#     secret_file: paddle.secret  # in /etc/weir, and readable by the group weir
#     destinations:
#       app:
#         url: http://localhost:3000/api/paddle
