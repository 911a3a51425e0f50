import { describe } from "./errors.js";

/** Imports a package that only `option` needs. Its name is not literal here, so bundlers leave it out. */
export async function importOptional<T>(name: string, option: string): Promise<T> {
  try {
    return (await import(/* webpackIgnore: true */ /* @vite-ignore */ name)) as T;
  } catch (cause) {
    throw new Error(`the option ${option} needs the package ${name} (${describe(cause)})`, { cause });
  }
}
