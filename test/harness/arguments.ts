import { InvalidArgumentError } from "commander";

/** Parses a flag's value as a whole number from 1 to `max`. */
export const upTo = (max: number) => (text: string) => {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= max) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${max}.`);
};
