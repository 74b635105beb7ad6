// The scalar half of an iteration, for the host and for devices alike: from the latest sums, the
// numbers `a` and `b` of the next update, and whether to go on. steering.h describes the state `s`.
// It has no product that feeds a sum, so every compiler rounds it the same way.

FUNCTION int IsFinite(double x) { return fabs(x) <= 1.7976931348623157e308; }

// An iteration that ends here is whole, so the recurrences can be taken up again.
FUNCTION void CountIteration(const double* sum, double* s) {
  s[kIterations] += 1;
  s[kResidualNorm] = sqrt(sum[0]) / s[kFirstNorm];
  if (!IsFinite(s[kResidualNorm]) || s[kResidualNorm] <= s[kMinNorm] ||
      s[kIterations] >= s[kMaxIterations]) {
    s[kEnded] = 1;
  }
}

FUNCTION void BreakDown(int cause, double* s) {
  s[kBreakdown] = cause;
  s[kEnded] = s[kSkips] = 1;
}

// `next` is the update that follows.
FUNCTION void Steer(int next, const double* sum, double* s) {
  const double rho = s[kRho];
  if (s[kEnded] != 0) {
    s[kSkips] = 1;
  } else if (next == kResidual) {  // α = r'z / p'Ap
    if (!(sum[0] > 0 && rho > 0)) BreakDown(rho > 0 ? kIndefinite : kBadDiagonal, s);
    s[kNumberA] = s[kAlpha] = rho / sum[0];
  } else if (next == kDirection) {  // β = r'z over the last r'z. It also adds the last step to x.
    s[kRho] = sum[1];
    s[kNumberA] = s[kAlpha] / s[kScale];
    s[kNumberB] = sum[1] / rho;
    CountIteration(sum, s);
  } else if (next == kHalfStep) {  // α = ρ / r̂'q
    s[kNumberA] = s[kAlpha] = rho / sum[0];
    s[kNumberB] = s[kAlpha] / s[kScale];
    if (!IsFinite(s[kAlpha])) BreakDown(kNoStep, s);
  } else if (next == kFullStep) {  // ω = t'r / t't
    s[kNumberA] = s[kOmega] = sum[1] > 0 ? sum[0] / sum[1] : 0;
    s[kNumberB] = s[kOmega] / s[kScale];
  } else {  // β = ρ over the last ρ, times α / ω
    s[kRho] = sum[1];
    s[kNumberA] = sum[1] / rho * s[kAlpha] / s[kOmega];
    s[kNumberB] = s[kOmega];
    CountIteration(sum, s);
    if (s[kNumberA] == 0 || !IsFinite(s[kNumberA])) BreakDown(kNoStep, s);
  }
}
