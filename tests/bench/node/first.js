// Loads a project, makes one decision and prints a line.
import { Guard } from "highwater";

const guard = await Guard.load(process.argv[2]);
guard.open("sales", { user: "user", conversation: "first" }).invoke("analyst");
console.log("allowed");
