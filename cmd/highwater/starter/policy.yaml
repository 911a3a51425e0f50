# Levels, lowest first: PUBLIC, INTERNAL, CONFIDENTIAL, RESTRICTED.
# A tool or channel that is not listed here is denied.

# The keys that may sign each owner's certificates.
owners:
  my_team: ["$public_key"]

# accepts: the highest level that a tool's arguments may carry.
# returns: the level of its results, which taints the agent that calls it.
tools:
  web_search:
    integration: web
    action: read
    accepts: PUBLIC
    returns: PUBLIC
  wiki_search:
    integration: wiki
    action: read
    accepts: CONFIDENTIAL
    returns: INTERNAL
  crm_query:
    integration: crm
    action: read
    accepts: CONFIDENTIAL
    returns: CONFIDENTIAL
  send_email:
    integration: email
    action: send_message
    accepts: CONFIDENTIAL
    returns: PUBLIC
    requires_recipients: true
    recipient_args: [to, cc, bcc]

# Where output goes, and the highest level that may go there.
channels:
  chat: {level: RESTRICTED}
  blog: {level: PUBLIC}

# Any other recipient is PUBLIC.
recipients:
  cfo@acme.example: RESTRICTED
  "*@acme.example": INTERNAL
