/** The first segment of each address that the dashboard draws. The server answers them all with its one page. */
export const SECTIONS = ["runs", "workflows", "inbox", "apps", "costs", "erasure"] as const;

export type Section = (typeof SECTIONS)[number];
