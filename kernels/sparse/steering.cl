// Runs an iteration's scalar instructions, for the host and for devices alike. steering.h describes
// the state `s`. Each instruction rounds once, so every compiler gives the same bits.

FUNCTION int IsFinite(double x) { return fabs(x) <= 1.7976931348623157e308; }

FUNCTION double Compute(int opcode, double a, double b) {
  if (opcode == kCopy) return a;
  if (opcode == kNegate) return -a;
  if (opcode == kRoot) return sqrt(a);
  if (opcode == kAdd) return a + b;
  if (opcode == kSubtract) return a - b;
  if (opcode == kMultiply) return a * b;
  return opcode == kDivide || b > 0 ? a / b : 0;
}

FUNCTION int IsMet(int requirement, double a) {
  if (requirement == kRequirePositive) return a > 0;
  return IsFinite(a) && (requirement == kRequireFinite || a != 0);
}

// The rest of an iteration that ends here is still done, so the method can be taken up again.
FUNCTION void CountIteration(double norm, LOCAL double* s) {
  s[kIterations] += 1;
  s[kReduction] = norm / s[kFirstNorm];
  if (!IsFinite(s[kReduction]) || s[kReduction] <= s[kMinReduction] ||
      s[kIterations] >= s[kMaxIterations]) {
    s[kEnded] = 1;
  }
}

FUNCTION void Steer(int first, int end, int opens_iteration, LOCAL double* s) {
  if (opens_iteration != 0 && s[kEnded] != 0) s[kSkips] = 1;
  for (int at = first; at < end && s[kSkips] == 0; at += kWords) {
    const int opcode = s[at], result = s[at + 1], a = s[at + 2], b = s[at + 3];
    if (opcode < kCountIteration) {
      s[result] = Compute(opcode, s[a], s[b]);
    } else if (opcode == kCountIteration) {
      CountIteration(s[a], s);
    } else if (!IsMet(opcode, s[a])) {
      s[kBreakdown] = result;
      s[kEnded] = s[kSkips] = 1;
    }
  }
}
