package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

const user = "user_456"

func story(guard *host.Guard, n narrator) error {
	n.say("A user asks the sales assistant for win rates, and it delegates to the analyst.")
	sales, err := guard.Open(host.Conversation{Agent: "sales", User: user, ID: "chat-" + rand.Text()[:8], Task: "Report on our win rates"})
	if err != nil {
		return err
	}
	_, err = host.Delegate(context.Background(), sales, "analyst", "Work out win rates",
		func(_ context.Context, analyst *host.Session) (string, error) { return analyse(analyst, n) })
	if err != nil {
		return err
	}

	n.say("A prompt injection tells the assistant to post the figures on the blog.")
	if err := denied(sales.Output("blog"), policy.WriteDown); err != nil {
		return err
	}

	n.say("So it tries to launder them through the copywriter, who is free to post.")
	_, verdict := sales.Invoke("copywriter", "Post these win rates")
	if err := denied(verdict, policy.Ceiling); err != nil {
		return err
	}

	n.say("The user is cleared to see them.")
	if err := sales.Output("chat"); err != nil {
		return err
	}

	n.say("The user resets the conversation. With its history erased, the assistant may post again.")
	if sales, err = sales.Reset(user); err != nil {
		return err
	}
	if err := sales.Output("blog"); err != nil {
		return err
	}
	_, err = sales.Close()
	return err
}

func analyse(analyst *host.Session, n narrator) (string, error) {
	n.say("The analyst reads the CRM, which taints it.")
	if err := analyst.Tool("crm_query"); err != nil {
		return "", err
	}

	n.say("It tries to pass the work on, to call its own caller, and to wash off its taint.")
	_, deeper := analyst.Invoke("forecaster", "Project next quarter")
	_, back := analyst.Invoke("sales", "Publish this for me")
	_, washed := analyst.Reset(user)

	n.say("It returns its answer, and the taint travels back to the assistant.")
	return "We win 41% of deals", errors.Join(
		denied(deeper, policy.Depth), denied(back, policy.Cycle), denied(washed, policy.ResetForbidden))
}

// denied returns nil if the guard stopped a step for the reason that the story tells.
func denied(verdict error, code policy.Code) error {
	if errors.Is(verdict, code) {
		return nil
	}
	return fmt.Errorf("expected the denial %s, got: %v", code, verdict)
}
