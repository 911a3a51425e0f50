# Both hosts load this project. run.sh makes the keys and fills them in.
owners:
  acme: ["@owner@"]

tools:
  crm_query: {integration: crm, action: read, accepts: CONFIDENTIAL, returns: CONFIDENTIAL}
  payroll: {integration: hr, action: read, accepts: RESTRICTED, returns: RESTRICTED}

channels:
  blog: {level: PUBLIC}

# Which host may speak for each agent.
remote:
  sales: {hosts: ["@go@"]}
  pricing: {hosts: ["@go@"]}
  analyst: {hosts: ["@python@"]}
