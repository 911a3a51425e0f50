permit (principal, action == Action::"invoke", resource)
when {
  principal.can_invoke &&
  !context.chain.contains(context.callee) &&
  resource.invoked_by.contains(context.caller) &&
  context.taint <= resource.ceiling &&
  context.depth <= context.max_depth
};
