"""What every suite shares: checks, selection, running, results and known failures."""
