/** The build makes this module from the page folder. */
declare module '#dashboard-page' {
  export const script: string;
  export const styles: string;
}
