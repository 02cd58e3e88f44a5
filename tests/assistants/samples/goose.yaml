# Written by goose configure
GOOSE_MODEL: large
extensions:
  developer:
    bundled: true
    description: |
      Édition de fichiers.
      # not a comment
    enabled: true
    name: developer
    type: builtin
  wiki:
    enabled: true
    name: wiki
    type: streamable_http
    uri: http://127.0.0.1:9/mcp  # staging
    headers:
      Authorization: Bearer PLAIN-2
    envs: {}
    env_keys: []
    timeout: 300

# The model's key
MODEL_KEY: 'PLAIN-1'
