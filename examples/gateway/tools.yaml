tools:
  hr__read_text_file:
    integration: hr
    action: read_text_file
    accepts: CONFIDENTIAL
    returns: CONFIDENTIAL
  site__write_file:
    integration: site
    action: write_file
    accepts: PUBLIC
    returns: PUBLIC
