import { GROUPS, groupOf } from '../rows/index.js';
import { isRate, rounded, type Line } from './lines.js';

const [WIDTH, LEFT, RIGHT, TOP, STEP] = [900, 400, 840, 84, 19];
const [BETTER, WORSE] = ['#1f6fb2', '#c8501e'];

const text = (x: number, y: number, words: string, more = ''): string =>
  `<text x="${x.toFixed(1)}" y="${y}" ${more}>${words.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;
const rule = (x: number, from: number, to: number, more: string): string => `<path d="M${x.toFixed(1)} ${from}V${to}" ${more}/>`;

/** Turns a ratio so that more is always better. */
const gain = ({ figure }: Line, ratio: number): number => (isRate(figure) ? ratio : 1 / ratio);

/** A bar for each figure that has a peer, on a log scale. Where we have several entrants, it shows the worst. */
export function drawChart(all: Line[]): string {
  const worst = new Map<object, Line>();
  for (const line of all.filter(({ rivals }) => rivals[0]?.isPeer)) {
    const other = worst.get(line.figure);
    if (!other || gain(line, line.ratio!) < gain(other, other.ratio!)) worst.set(line.figure, line);
  }
  const lines = [...worst.values()];
  const powers = lines.map((line) => Math.log2(gain(line, line.ratio!)));
  const [low, high] = [Math.floor(Math.min(-1, ...powers)), Math.ceil(Math.max(1, ...powers))];
  const x = (ratio: number): number => LEFT + ((Math.log2(ratio) - low) / (high - low)) * (RIGHT - LEFT);

  let y = TOP;
  const bars = lines.flatMap((line, index) => {
    const group = groupOf(line.row);
    const heading = group === groupOf(lines[index - 1]?.row ?? '') ? [] : [text(16, (y += STEP + 6), GROUPS[group]!, 'font-weight="bold"')];
    const ratio = gain(line, line.ratio!);
    const [from, to] = [Math.min(x(1), x(ratio)), Math.max(x(1), x(ratio))];
    const colour = ratio < 1 ? WORSE : BETTER;
    y += STEP;
    return [
      ...heading,
      text(28, y, line.figure.title),
      text(LEFT - 8, y, line.rivals[0]!.label.split(',')[0]!, 'text-anchor="end" fill="#59636e" font-size="11"'),
      `<rect x="${from.toFixed(1)}" y="${y - 11}" width="${Math.max(1, to - from).toFixed(1)}" height="13" fill="${colour}"/>`,
      text(WIDTH - 12, y, `${rounded(ratio)}×`, 'text-anchor="end"'),
    ];
  });
  const grid = Array.from({ length: high - low + 1 }, (_, index) => 2 ** (low + index)).flatMap((ratio) => [
    rule(x(ratio), TOP + 6, y + 10, `stroke="${ratio === 1 ? '#59636e' : '#e1e4e8'}"`),
    text(x(ratio), TOP, ratio < 1 ? `1/${1 / ratio}` : `${ratio}×`, 'text-anchor="middle" fill="#59636e" font-size="11"'),
  ]);
  const legend = [
    [BETTER, 'better'],
    [WORSE, 'worse'],
  ].flatMap(([colour, words], index) => [
    `<rect x="${16 + index * 115}" y="43" width="12" height="12" fill="${colour}"/>`,
    text(34 + index * 115, 54, words!),
  ]);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" viewBox="0 0 ${WIDTH} ${y + 24}" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(16, 28, 'How many times better notices is than the best peer (log scale)', 'font-size="16" font-weight="bold"'),
    ...legend,
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}
