const LOOSE_PIECES = 1024;

/** Collects the pieces of a long message. A tiny piece costs far more memory than it holds, so runs of them are joined. */
export class Pile<Piece extends { length: number }> {
  size = 0;
  private joined: Piece[] = [];
  private loose: Piece[] = [];

  constructor(private readonly join: (pieces: Piece[]) => Piece) {}

  add(piece: Piece): void {
    this.size += piece.length;
    if (this.loose.push(piece) < LOOSE_PIECES) return;
    this.joined.push(this.join(this.loose));
    this.loose = [];
  }

  get pieces(): Piece[] {
    return [...this.joined, ...this.loose];
  }

  /** Empties the pile. */
  take(): Piece[] {
    const { pieces } = this;
    this.joined = [];
    this.loose = [];
    this.size = 0;
    return pieces;
  }
}
