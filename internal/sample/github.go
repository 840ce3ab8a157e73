package sample

import "time"

// github follows an issue.
func github(s *story) {
	switch s.Stage {
	case Checkout:
		s.githubEvent("issues", "opened", "open")
	case Renewal:
		s.githubEvent("issues", "edited", "open")
	case Ending:
		s.githubEvent("issues", "closed", "closed")
	case others:
		s.githubEvent("issues", "reopened", "open")
		s.githubEvent("pull_request", "opened", "open")
		s.githubEvent("pull_request", "closed", "closed")
		s.githubEvent("star", "created", "")
		s.githubEvent("push", "", "")
		s.githubEvent("ping", "", "")
	}
}

func (s *story) githubEvent(eventType, action, status string) {
	event := Event{
		ID: s.UUID(s.ThisEvent("delivery")), Type: eventType, Action: action,
		At: s.Now.Truncate(time.Second), Status: status, Subject: eventType == "issues",
	}
	if status != "" {
		event.Entity = s.Number(eventType)
	}
	s.emit(event, eventType, githubHeaders(eventType, event.ID)...)
}

func githubHeaders(eventType, delivery string) []string {
	return []string{
		"User-Agent", "GitHub-Hookshot/0000000", "X-GitHub-Event", eventType, "X-GitHub-Delivery", delivery, "X-GitHub-Hook-ID", "1",
		"X-GitHub-Hook-Installation-Target-Type", "repository", "X-GitHub-Hook-Installation-Target-ID", "1",
	}
}
