// As much of JSON Schema as tells which arguments a tool takes.

export type Schema = unknown;
type Shape = Record<string, unknown>;

const ALTERNATIVES = ["anyOf", "oneOf", "allOf"];
const INNER = [...ALTERNATIVES, "items", "prefixItems"];

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** At least as lax as the module, which also matches a key in another case. */
export const fold = (name: string): string => name.replaceAll("İ", "i").toUpperCase().toLowerCase();

/** What a schema says of an object, or of the objects in a list. */
export interface Fields {
  declared: [name: string, schema: Schema][];
  /** The schemas of any other key. With none, validators drop or refuse such a key. */
  others: Schema[];
}

/** The fields of `node`, which is `root` or a part of it. A schema that says nothing takes any key. */
export function fieldsOf(root: Schema, node: Schema): Fields {
  const fields: Fields = { declared: [], others: node === true ? [true] : [] };
  for (const shape of shapesOf(root, node)) {
    const kinds = [shape.type ?? "object"].flat();
    if (!kinds.includes("object") && !kinds.includes("array")) continue;
    if (isRecord(shape.properties)) fields.declared.push(...Object.entries(shape.properties));
    const other = shape.additionalProperties ?? !["properties", "$ref", ...INNER].some((key) => key in shape);
    if (other) fields.others.push(other);
  }
  return fields;
}

/** Whether a value of the schema can hold the path. */
export function holdsPath(root: Schema, node: Schema, [name, ...rest]: string[]): boolean {
  if (name === undefined) return node !== false;
  const { declared, others } = fieldsOf(root, node);
  const named = declared.filter(([key]) => fold(key) === fold(name)).map(([, inner]) => inner);
  return (named.length > 0 ? named : others).some((inner) => holdsPath(root, inner, rest));
}

/** A schema and each that it refers to, offers as an alternative or lists. */
function shapesOf(root: Schema, node: Schema, through = INNER): Set<Shape> {
  const shapes = new Set(isRecord(node) ? [node] : []);
  for (const shape of shapes) {
    const inner = through.flatMap((key) => shape[key] ?? []);
    if (typeof shape.$ref === "string") {
      const keys = shape.$ref.split("/").slice(1);
      inner.push(keys.reduce((at, key) => (isRecord(at) ? at[key] : undefined), root) ?? {});
    }
    for (const each of inner) if (isRecord(each)) shapes.add(each);
  }
  return shapes;
}

export const defaultOf = (root: Schema, node: Schema): unknown =>
  [...shapesOf(root, node, ALTERNATIVES)].find((shape) => "default" in shape)?.default;
