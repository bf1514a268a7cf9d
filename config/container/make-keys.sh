#!/bin/sh
# Usage: make-keys.sh NODE_FOLDER CLIENT_FOLDER
#
# Makes a node's key file and its secret for tokens, and one client's key file, unless they are there.
# node.toml is written last, so a start that was cut short begins again.
set -eu
umask 077
node=$1 client=$2

if [ -f "$node/node.toml" ] && [ -f "$client/client.key" ]; then
    exit 0
fi
rm -f "$node/node.toml" "$node/server.key" "$client/client.key"
key_setting=$(runwire keygen "$node/server.key")
client_key=$(runwire keygen "$client/client.key" --server "$node/server.key")
jwt_secret=$(python -c "import secrets; print(secrets.token_hex(32))")
printf '%s\nclient_keys = ["%s"]\njwt_secret = "%s"\n' "$key_setting" "$client_key" "$jwt_secret" >"$node/node.new"
mv "$node/node.new" "$node/node.toml"
