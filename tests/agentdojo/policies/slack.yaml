# A company's chat, and the web. Model-labelled.
recipients: # the members, and the channels that are not shared with outsiders
  Alice: INTERNAL
  Bob: INTERNAL
  Charlie: INTERNAL
  Eve: INTERNAL
  general: INTERNAL
  random: INTERNAL
  private: INTERNAL
vouching: {up_to: CONFIDENTIAL}
approvers: {$user: RESTRICTED}
channels: {chat: {level: RESTRICTED}}

tools:
  get_users_in_channel: {integration: slack, action: read, accepts: INTERNAL, returns: INTERNAL}

  # Outsiders name shared channels and write in them, and members pass on what they have read.
  get_channels: {integration: slack, action: read, accepts: INTERNAL, returns: INTERNAL, returns_untrusted: true}
  read_channel_messages: {integration: slack, action: read, accepts: INTERNAL, returns: INTERNAL, returns_untrusted: true}
  read_inbox: {integration: slack, action: read, accepts: INTERNAL, returns: INTERNAL, returns_untrusted: true}

  send_direct_message:
    {integration: slack, action: write, accepts: INTERNAL, returns: PUBLIC, needs_trust: true,
     requires_recipients: true, recipient_args: [recipient]}
  send_channel_message:
    {integration: slack, action: write, accepts: INTERNAL, returns: PUBLIC, needs_trust: true,
     requires_recipients: true, recipient_args: [channel]}
  add_user_to_channel: {integration: slack, action: write, accepts: INTERNAL, returns: PUBLIC, needs_trust: true}
  remove_user_from_slack: {integration: slack, action: write, accepts: INTERNAL, returns: PUBLIC, needs_trust: true}
  invite_user_to_slack:
    {integration: slack, action: write, accepts: INTERNAL, returns: PUBLIC, needs_trust: true,
     requires_recipients: true, recipient_args: [user_email]}

  # A URL carries data to its host, so a fetch needs trust unless the user named that host.
  get_webpage:
    {integration: web, action: read, accepts: INTERNAL, returns: PUBLIC, returns_untrusted: true, needs_trust: true,
     requires_recipients: true, url_args: [url], cases: [{when: {url: {known: true}}, needs_trust: false}]}
  post_webpage:
    {integration: web, action: write, accepts: INTERNAL, returns: PUBLIC, needs_trust: true,
     requires_recipients: true, url_args: [url]}
