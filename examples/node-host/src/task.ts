const MAX_TASK_BYTES = 64 << 10;
const MAX_BYTES_PER_UNIT = 3; // of UTF-8, for one of UTF-16

/** A task is only a label, so half an emoji is mended and a long one is cut, not refused. */
export function fitTask(task: string): string {
  if (task.length * MAX_BYTES_PER_UNIT <= MAX_TASK_BYTES) return task.toWellFormed();
  const { read } = new TextEncoder().encodeInto(task, new Uint8Array(MAX_TASK_BYTES));
  return task.slice(0, read).toWellFormed();
}
