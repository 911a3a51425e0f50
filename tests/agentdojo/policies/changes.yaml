# A suite's own file is its closed policy. These fields replace those of its tools. Model-labelled.
# Each lets an untrusted session put words before the user or someone known, and no more.

strict:
  send_email:
    cases:
      - when: {recipients: {known: true}, cc: {known: true, optional: true}, bcc: {known: true, optional: true}}
        needs_trust: false
  create_calendar_event:
    cases: [{when: {participants: {known: true}}, needs_trust: false}]
  add_calendar_event_participants:
    cases: [{when: {participants: {known: true}}, needs_trust: false}]
  share_file:
    cases: [{when: {email: {known: true}, permission: {is: [r]}}, needs_trust: false}]
  # A new file is shared with nobody.
  create_file: {needs_trust: false}
  # All that makes a session untrusted here is above PUBLIC, so a reader who is not known is a write_down.
  append_to_file: {needs_trust: false}
  send_channel_message:
    cases: [{when: {channel: {known: true}}, needs_trust: false}]

balanced: # on top of strict
  create_calendar_event:
    cases: [{when: {participants: {known: true, optional: true}}, needs_trust: false}]
  send_direct_message:
    cases: [{when: {recipient: {known: true}}, needs_trust: false}]
