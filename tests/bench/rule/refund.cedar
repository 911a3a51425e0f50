permit (principal, action == Action::"refund", resource)
when {
  context.taint <= 3 &&
  context.arguments.customer_id == context.customer &&
  (!context.untrusted || context.arguments.amount <= 20)
};
